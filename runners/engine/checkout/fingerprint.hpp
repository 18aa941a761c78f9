// What a side's launches were made of, as hashes in its Origin.
//
// Old code runs in today's surroundings. If a module, a package or a configuration file that it
// uses has changed, it slows down with today's code, and pairing would hide that.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

struct Footprint {
  std::set<std::filesystem::path> at_handshake;
  std::set<std::filesystem::path> later;
  std::vector<std::filesystem::path> inputs;
  // A file written after this is something that the launches make, such as a log or generated code.
  std::filesystem::file_time_type start;
};

// Sets `files`, once, and the other hashes every time.
void take_fingerprint(const Footprint& footprint, Origin& origin);

// By path, so that they can be checked with no launch: each module that was loaded after the
// handshake, and one file for each package.
Settings sources_of(const Footprint& footprint);
std::vector<std::string> changed_on_disk(const Settings& sources);

// What `now` uses that is not as it was in `then`, by name. Files in `checkout`, if there is one,
// are old by construction. An origin is held to the hashes that it has.
std::vector<std::string> changes_since(const Origin& then, const Footprint& now,
                                       const std::filesystem::path& checkout);

// The installed packages that both imported and that differ.
std::vector<std::string> changed_packages(const Origin& before, const Origin& after);

}  // namespace trainbench::inline engine
