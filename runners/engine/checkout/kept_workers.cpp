#include "runners/engine/checkout/kept_workers.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <sstream>

#include <boost/algorithm/string/join.hpp>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

fs::path cache_directory() { return cache_folder() / "workers"; }

// The name comes from a record, which may have been downloaded, and becomes a path.
bool is_entry(const std::string& name) {
  return !name.empty() && name.find_first_not_of("0123456789abcdef") == std::string::npos &&
         fs::exists(cache_directory() / name / "command");
}

bool is_pinned(const fs::path& entry) {
  std::error_code no_pins;
  const fs::directory_iterator pins(entry / "pins", no_pins);
  return std::any_of(begin(pins), end(pins), [&](const fs::path& pin) {
    const fs::path baseline = read_file(pin);
    return fs::exists(baseline) &&
           read_file(baseline).find(entry.filename().string()) != std::string::npos;
  });
}

// The command file holds the folder and then each word, each ended by a NUL.
KeptWorker open_entry(const std::string& name) {
  const auto entry = cache_directory() / name;
  KeptWorker kept{.name = name,
                  .lease = std::make_shared<Descriptor>(lock_folder(entry, Sharing::shared))};
  std::istringstream in(read_file(entry / "command"));
  std::string word;
  std::getline(in, word, '\0');
  if (fs::is_directory(word)) kept.command.folder = word;
  while (std::getline(in, word, '\0')) kept.command.argv.push_back(word);
  if (kept.command.argv.empty()) throw InputError("{} is damaged; delete it", entry.string());
  fs::last_write_time(entry, fs::file_time_type::clock::now());
  return kept;
}

}  // namespace

void evict_oldest(const fs::path& folder, std::size_t limit, bool (*spared)(const fs::path&)) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && !spared(entry))
      newest_first.emplace(entry.last_write_time(), entry);
  }
  std::size_t seen = 0;
  for (const auto& [used, entry] : newest_first) {
    if (++seen <= limit) continue;
    if (const auto unused = try_lock_folder(entry)) fs::remove_all(entry);
  }
}

std::optional<KeptWorker> keep_worker(const Command& command, const fs::path& program) {
  const auto folder = command.folder.empty() ? fs::current_path() : command.folder;
  auto words = command.argv;
  const auto named = std::ranges::find_if(words, [&](const std::string& word) {
    std::error_code no_such_file;
    return fs::equivalent(folder / word, program, no_such_file);
  });
  const auto holds_a_secret = [&](const std::string& word) {
    return word != *named && !secrets_in(word).empty();
  };
  // CI services upload caches, so a command that holds a secret replays only from its commit.
  if (named == words.end() || std::ranges::any_of(words, holds_a_secret)) return std::nullopt;

  const auto code = read_file(program);
  *named = digest(code);
  const std::string nul(1, '\0');
  const auto name = digest(boost::join(words, nul));
  const auto lock = lock_folder(cache_directory());
  const auto copy = cache_directory() / name / "bin" / program.filename();
  if (!fs::exists(copy) || digest_of_file(copy) != *named) {
    write_atomically(copy, code);
    fs::permissions(copy, fs::status(program).permissions());
  }
  // An installed program finds its libraries from its own place, in ../lib.
  std::error_code linked_already;
  fs::create_directory_symlink(program.parent_path().parent_path() / "lib",
                               cache_directory() / name / "lib", linked_already);
  *named = copy;
  // The command is written last, so an entry that has one is complete.
  write_atomically(cache_directory() / name / "command",
                   folder.string() + nul + boost::join(words, nul) + nul);
  auto kept = open_entry(name);
  evict_oldest(cache_directory(), max_unpinned_workers, is_pinned);
  return kept;
}

std::optional<KeptWorker> find_kept_worker(const std::string& name) {
  if (!is_entry(name)) return std::nullopt;
  const auto lock = lock_folder(cache_directory());
  return is_entry(name) ? std::optional(open_entry(name)) : std::nullopt;
}

bool pin_worker(const std::string& name, const fs::path& baseline) {
  const auto kept = find_kept_worker(name);
  if (!kept) return false;
  const auto path = fs::absolute(baseline).string();
  write_atomically(cache_directory() / name / "pins" / digest(path), path);
  return true;
}

}  // namespace trainbench::inline engine
