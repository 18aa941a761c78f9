#include "runners/kinds/build.hpp"

#include <algorithm>

#include "runners/text/error.hpp"
#include "runners/text/secrets.hpp"
#include "runners/versions/ignored_lines.hpp"

namespace trainbench {

Finished run_build(Command build, std::optional<Protection> protection,
                   const std::filesystem::path& output) {
  remember_secrets_in(build.words);
  if (protection) {
    protection->writable.push_back(output);
    build.enclosure = [&] { return protection->enclosure(); };
  }
  auto finished = run_to_end(build);
  if (finished.ok) return finished;
  constexpr std::ptrdiff_t shown = 15;  // Make and ninja print errors on standard output.
  auto& lines = finished.lines;
  lines.erase(lines.begin(), lines.end() - std::min(shown, std::ssize(lines)));
  lines.push_back(finished.errors);
  throw InputError("{}", IgnoredLines().removed_from(fmt::format("{}", fmt::join(lines, "\n"))));
}

}  // namespace trainbench
