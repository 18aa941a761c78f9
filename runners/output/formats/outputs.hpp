// Guards every --out. A slip of the shell's completion must not cost a baseline or a source file.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "runners/system/text/names.hpp"

namespace trainbench::inline output {

enum class Output { record, report, markdown, junit, csv, gbench, trace };
constexpr auto names_of(Output) {
  return std::array{"record", "report", "markdown", "junit", "csv", "gbench", "trace"};
}

// Throws InputError unless `out` can be written, and is new, empty or an earlier output of this
// kind. It may never be one of `inputs`, or take a place in the folder of baselines.
void check_output(const std::filesystem::path& out, Output kind,
                  const std::vector<std::filesystem::path>& inputs,
                  const std::filesystem::path& baselines);

}  // namespace trainbench::inline output
