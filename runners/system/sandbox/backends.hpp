// The two backends behind Sandbox::container(). Only sandbox/ includes this.
#pragma once

#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline sys {

std::unique_ptr<Container> redirecting_container(const Sandbox& sandbox);
std::unique_ptr<Container> overlay_container(const Sandbox& sandbox);

}  // namespace trainbench::inline sys
