// The two backends behind Sandbox::container(). Only sandbox/ includes this.
#pragma once

#include <linux/filter.h>

#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline sys {

std::unique_ptr<Container> redirecting_container(const Sandbox& sandbox);
std::unique_ptr<Container> overlay_container(const Sandbox& sandbox);

// The build generates this function with make_filter.cpp.
std::vector<sock_filter> seccomp_filter();

}  // namespace trainbench::inline sys
