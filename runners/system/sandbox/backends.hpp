// The two backends behind Sandbox::container(). Only sandbox/ uses this.
#pragma once

#include <linux/filter.h>

#include <array>
#include <climits>

#include "runners/system/sandbox/caches.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline sys {

inline constexpr const char* preload_name = "bench-preload.so";

std::unique_ptr<Container> redirecting_container(const Sandbox& sandbox, const Caches& caches);
std::unique_ptr<Container> overlay_container(const Sandbox& sandbox, const Caches& caches);

// Tells another process of this machine how to join a launch's view.
struct Invitation {
  Sandbox::Backend backend = Sandbox::Backend::redirect;
  pid_t member = 0;  // This process has entered the view.
  pid_t supervisor = 0;
  std::array<char, PATH_MAX> dirty_table{};
};

// These put the calling process in that view.
void join_redirection(const Invitation& invitation);
void join_overlay(const Invitation& invitation);

// The build generates this function with make_filter.cpp.
std::vector<sock_filter> seccomp_filter();

}  // namespace trainbench::inline sys
