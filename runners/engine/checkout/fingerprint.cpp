#include "runners/engine/checkout/fingerprint.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "runners/engine/checkout/packages.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

using Names = std::vector<std::string>;
// The key is the file name alone, which survives a move and reveals nothing about the user.
using Groups = std::map<std::string, std::vector<fs::path>>;

constexpr const char* generated = "generated";  // A generated module gets this in place of a hash.

// Hashes are cached, because both sides usually load the same gigabyte of libraries.
std::string hash_of_code(const fs::path& path) {
  static std::map<std::pair<fs::path, fs::file_time_type>, std::string> known;
  auto& hash = known[{path, fs::last_write_time(path)}];
  if (hash.empty()) hash = digest_of_file(path);
  return hash;
}

// A dataset or a checkpoint is too large to read, so its size and evenly spaced pieces are hashed.
std::string hash_of_input(const fs::path& path) {
  constexpr std::uintmax_t pieces = 256;
  constexpr std::uintmax_t piece_bytes = 64 << 10;
  const auto size = fs::file_size(path);
  if (size <= 4 * pieces * piece_bytes) return hash_of_code(path);
  std::ifstream in(path, std::ios::binary);
  std::string sample(pieces * piece_bytes, '\0');
  for (std::uintmax_t i = 0; i < pieces; ++i) {
    in.seekg(static_cast<std::streamoff>((size - piece_bytes) * i / (pieces - 1)));
    in.read(&sample[i * piece_bytes], piece_bytes);
  }
  return digest(sample + std::to_string(size));
}

std::set<std::string> hashes_of(const std::vector<fs::path>& files,
                                std::string (*hash)(const fs::path&)) {
  std::set<std::string> hashes;
  for (const auto& file : files) hashes.insert(hash(file));
  return hashes;
}

std::string one_hash_of(const std::vector<fs::path>& files) {
  const auto hashes = hashes_of(files, hash_of_code);
  return hashes.size() == 1 ? *hashes.begin() : digest(fmt::format("{}", hashes));
}

bool is_readable(const fs::path& file) {
  std::error_code gone;
  return fs::is_regular_file(file, gone) && std::ifstream(file).good();
}

struct Contents {
  Groups files;
  Groups modules;
  Groups inputs;
  std::map<std::string, Package> packages;
  std::vector<fs::path> representatives;  // Each package is represented by one file.

  explicit Contents(const Footprint& footprint) {
    for (const auto& file : footprint.at_handshake) {
      if (is_readable(file)) files[file.filename()].push_back(file);
    }
    for (const auto& file : footprint.inputs) {
      if (is_readable(file)) inputs[file.filename()].push_back(file);
    }
    const Package* last = nullptr;  // Thousands of files in a row belong to one package.
    for (const auto& file : footprint.later) {
      const bool is_python = file.extension() == ".py";
      if (is_python && last != nullptr && is_inside(file, last->path)) continue;
      if (!is_readable(file)) continue;
      const auto package = is_python ? package_of(file) : std::nullopt;
      if (package) {
        const auto [entry, added] = packages.emplace(package->name, *package);
        if (added) representatives.push_back(file);
        last = &entry->second;
      } else if (!footprint.at_handshake.contains(file)) {
        modules[file.filename()].push_back(file);
      }
    }
  }
};

// A time in the future comes from a file server's clock, and must not pass for new once it is due.
bool was_made(const fs::path& file, fs::file_time_type start) {
  static std::map<std::pair<fs::path, fs::file_time_type>, bool> was_due;
  const auto written = fs::last_write_time(file);
  return written >= start &&
         was_due.try_emplace({file, written}, written <= fs::file_time_type::clock::now())
             .first->second;
}

Settings hashes_by_name(const Groups& groups, std::string (*hash)(const fs::path&),
                        fs::file_time_type start) {
  Settings hashes;
  for (const auto& [name, files] : groups) {
    const auto made = [&](const fs::path& file) { return was_made(file, start); };
    hashes[name] = std::ranges::any_of(files, made)
                       ? generated
                       : fmt::format("{}", fmt::join(hashes_of(files, hash), " "));
  }
  return hashes;
}

std::string state_of(const fs::path& source) {
  if (!is_readable(source)) return {};
  const auto package = source.extension() == ".py" ? package_of(source) : std::nullopt;
  return package ? identity_of(*package) : hash_of_code(source);
}

class Audit {
 public:
  Audit(const Origin& then, const Footprint& now, fs::path checkout)
      : then_(then), now_(now), start_(now.start), checkout_(std::move(checkout)) {}

  Names changes() {
    check_packages();
    check_files();
    check(then_.modules, now_.modules, hash_of_code);
    check_unknown_modules();
    check(then_.inputs, now_.inputs, hash_of_input);
    for (const auto& [name, hash] : then_.inputs) {
      if (!now_.inputs.contains(name) && checkout_.empty()) add(name);
    }
    return changes_;
  }

 private:
  [[nodiscard]] bool is_base(const fs::path& file) const {
    return !checkout_.empty() && is_inside(file, checkout_);
  }

  void add(const std::string& name) {
    if (std::ranges::count(changes_, name) == 0) changes_.push_back(name);
  }

  [[nodiscard]] bool came_later(const fs::path& path) const {
    const auto measured = parse_date(then_.date);
    struct stat status{};
    return measured && stat(path.c_str(), &status) == 0 &&
           status.st_ctime >= measured->time_since_epoch().count();
  }

  // An old import can find a new file, as when a module has become a package.
  void check_unknown_modules() {
    if (then_.modules.empty()) return;
    const auto is_new = [&](const fs::path& file) {
      return file.extension() == ".py" && !is_base(file) && !was_made(file, start_) &&
             came_later(file);
    };
    for (const auto& [name, files] : now_.modules) {
      if (!then_.modules.contains(name) && !then_.files.contains(name) &&
          std::ranges::any_of(files, is_new))
        add(name);
    }
  }

  void check_packages() {
    std::set<fs::path> sites;
    for (const auto& [name, package] : now_.packages) {
      sites.insert(package.site);
      if (is_base(package.path)) continue;
      if (const auto found = then_.packages.find(name); found != then_.packages.end()) {
        const auto& identity = identity_of(package);
        if (identity != found->second)
          add("the package " + describe_change(name, found->second, identity));
        continue;
      }
      // Libraries take up optional packages by themselves, once those are installed.
      if (!then_.packages.empty() && came_later(package.path)) {
        add(fmt::format("the package {} (newly installed)", name));
      }
    }
    for (const auto& [name, identity] : then_.packages) {
      const auto holds = [&](const fs::path& site) { return is_installed(site, name); };
      if (!sites.empty() && std::ranges::none_of(sites, holds))
        add(fmt::format("the package {} (no longer installed)", name));
    }
  }

  void check_files() {
    const auto library = [](const std::string& name) { return name.substr(0, name.find(".so")); };
    std::set<std::string> new_libraries;
    for (const auto& [name, files] : now_.files) {
      if (std::ranges::all_of(files, [&](const fs::path& file) { return is_base(file); })) continue;
      const auto found = then_.files.find(name);
      if (found == then_.files.end()) {
        new_libraries.insert(library(name));
      } else if (found->second != one_hash_of(files)) {
        add(name);
      }
    }
    // A launch may well skip a library that another needed, as for a download. An upgrade shows as
    // the same library under another version's name.
    for (const auto& [name, hash] : then_.files) {
      if (!now_.files.contains(name) &&
          (checkout_.empty() || new_libraries.contains(library(name))))
        add(name);
    }
  }

  // A run of fewer cases loads fewer files, so `now` need only be a part of `then`.
  void check(const Settings& then, const Groups& now, std::string (*hash)(const fs::path&)) {
    for (const auto& [name, files] : now) {
      const auto found = then.find(name);
      if (found == then.end() || found->second == generated) continue;
      for (const auto& file : files) {
        if (!is_base(file) && found->second.find(hash(file)) == std::string::npos) add(name);
      }
    }
  }

  const Origin& then_;
  Contents now_;
  fs::file_time_type start_;
  fs::path checkout_;
  Names changes_;
};

}  // namespace

void take_fingerprint(const Footprint& footprint, Origin& origin) {
  const Contents contents(footprint);
  if (origin.files.empty()) {
    for (const auto& [name, files] : contents.files) origin.files[name] = one_hash_of(files);
  }
  origin.modules = hashes_by_name(contents.modules, hash_of_code, footprint.start);
  origin.inputs = hashes_by_name(contents.inputs, hash_of_input, footprint.start);
  std::erase_if(origin.inputs, [](const auto& input) { return input.second == generated; });
  for (const auto& [name, package] : contents.packages)
    origin.packages[name] = identity_of(package);
}

Settings sources_of(const Footprint& footprint) {
  Contents contents(footprint);
  for (const auto& [name, files] : contents.modules)
    std::ranges::copy(files, std::back_inserter(contents.representatives));
  Settings sources;
  for (const auto& file : contents.representatives) {
    if (!was_made(file, footprint.start)) sources[abbreviate_home(file)] = state_of(file);
  }
  return sources;
}

Names changed_on_disk(const Settings& sources) {
  Names changed;
  for (const auto& [path, state] : sources) {
    if (state_of(expand_home(path)) != state) changed.push_back(path);
  }
  return changed;
}

Names changes_since(const Origin& then, const Footprint& now, const fs::path& checkout) {
  return Audit(then, now, checkout).changes();
}

Names changed_packages(const Origin& before, const Origin& after) {
  Names changed;
  for (const auto& [name, identity] : after.packages) {
    const auto found = before.packages.find(name);
    if (found != before.packages.end() && found->second != identity)
      changed.push_back(describe_change(name, found->second, identity));
  }
  return changed;
}

}  // namespace trainbench::inline engine
