// A change to the project file can loosen the gate that judges it, so a run says what changed.
#pragma once

#include "runners/project/project.hpp"

namespace trainbench {

// A phrase for each job that came or went, and for each setting that differs.
std::vector<std::string> changes_between(const Project& before, const Project& after);

}  // namespace trainbench
