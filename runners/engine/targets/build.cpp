#include "runners/engine/targets/build.hpp"

#include <algorithm>

#include "runners/engine/checkout/ignored_lines.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline engine {

Finished run_build(Command build, std::optional<Sandbox> sandbox,
                   const std::filesystem::path& output) {
  remember_secrets_in(build.argv);
  if (sandbox) {
    sandbox->writable.push_back(output);
    sandbox->enclose(build);
  }
  auto finished = run_to_end(build);
  if (finished.ok) return finished;
  constexpr std::ptrdiff_t shown = 15;  // Make and ninja print errors on standard output.
  auto& lines = finished.lines;
  lines.erase(lines.begin(), lines.end() - std::min(shown, std::ssize(lines)));
  lines.push_back(finished.errors);
  throw InputError("{}", IgnoredLines().removed_from(fmt::format("{}", fmt::join(lines, "\n"))));
}

}  // namespace trainbench::inline engine
