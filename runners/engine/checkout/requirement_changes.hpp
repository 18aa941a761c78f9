// Works out which packages two commits ask for differently, and which of each side's lines count.
#pragma once

#include "runners/engine/checkout/installer.hpp"
#include "runners/engine/checkout/requirements.hpp"

namespace trainbench::inline engine {

using TextSet = std::set<std::string>;

TextSet differing_names(const Requirements& then, const Requirements& now);

struct RequirementChanges {
  PackageRequest base;
  PackageRequest head;
  PackageRequest dropped;  // Only the base lists these, and they are not installed.
  TextSet installed;       // The other differing packages are installed.
  TextSet files;
};

RequirementChanges difference_of(const Requirements& then, const Requirements& now,
                                 const TextSet& names, const Installer& installer);

}  // namespace trainbench::inline engine
