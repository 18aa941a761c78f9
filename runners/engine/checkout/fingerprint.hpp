// A fingerprint hashes the files that a side's launches used, and is kept in its Origin.
//
// Old code runs in the head's surroundings. If a module, a package or a configuration file that it
// uses has changed, it slows down with the head, and pairing would hide that.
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

// Hashes each module that was loaded after the handshake, and one file of each package. The keys
// are paths, so that the files can be checked later without a launch.
Settings sources_of(const Footprint& footprint);
std::vector<std::string> changed_on_disk(const Settings& sources);

// Names whatever `now` uses that has changed since `then`. Files in `checkout`, if there is one,
// are old by construction. Only the hashes that the origin has are compared.
std::vector<std::string> changes_since(const Origin& then, const Footprint& now,
                                       const std::filesystem::path& checkout);

// Returns the installed packages that both imported and that differ.
std::vector<std::string> changed_packages(const Origin& before, const Origin& after);

}  // namespace trainbench::inline engine
