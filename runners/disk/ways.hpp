// The parts of protection.cpp. Only disk/ includes this.
#pragma once

#include "runners/disk/protection.hpp"

namespace trainbench {

std::unique_ptr<Enclosure> redirecting_enclosure(const Protection& protection);
std::unique_ptr<Enclosure> overlay_enclosure(const Protection& protection);

}  // namespace trainbench
