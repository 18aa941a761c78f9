#include "runners/output/formats/outputs.hpp"

#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline output {
namespace fs = std::filesystem;
namespace {

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Each test is for something that only our own writer of that kind produces.
bool is_earlier_output(const std::string& text, const JsonIn& json, Output kind) {
  switch (kind) {
    case Output::record:
      return json.contains("format") && json.contains("environment") && json.contains("cases");
    case Output::report:
      return text.starts_with("<!doctype html>") && has(text, "default-src 'none'; img-src data:");
    case Output::markdown: {
      const auto last_line = text.substr(text.rfind('\n', text.size() - 2) + 1);
      // A summary of one finding has no table of cases.
      if (text.starts_with("### Failed") && (last_line.starts_with("- Reproduce: ") ||
                                             last_line.starts_with("- If this is intended")))
        return true;
      return text.starts_with("### ") && has(text, "| Case | Time a step | Verdict |") &&
             (last_line.starts_with('|') || has(last_line, "which the record holds"));
    }
    case Output::junit:
      return text.starts_with("<?xml") && has(text, R"(<testsuites name="bench")");
    case Output::csv:
      return text.starts_with("id,status,seconds,seconds_low,");
    case Output::gbench:
      return json.contains("/context/libtorch"_json_pointer) && json.contains("benchmarks");
    case Output::trace:
      return json.size() == 2 && json.contains("displayTimeUnit") && json.contains("traceEvents");
  }
  return false;
}

bool is_among_baselines(const fs::path& out, const fs::path& baselines) {
  const auto path = fs::weakly_canonical(fs::absolute(out));
  const auto folder = fs::weakly_canonical(fs::absolute(baselines) / "x").parent_path();
  return path == folder / "policy.json" ||
         (path.parent_path().parent_path() == folder && path.extension() == ".json");
}

}  // namespace

void check_output(const fs::path& out, Output kind, const std::vector<fs::path>& inputs,
                  const fs::path& baselines) {
  std::error_code absent;
  for (const auto& input : inputs) {
    if (!fs::equivalent(out, input, absent)) continue;
    throw InputError("--out {} is also an input; name another file", out.string());
  }
  const auto size = fs::is_regular_file(out, absent) ? fs::file_size(out) : 0;
  const auto text = size > 0 && size <= max_file_bytes ? read_file(out) : "";
  const auto json = JsonIn::parse(text, nullptr, false);
  if (is_among_baselines(out, baselines) || json.contains("accepted")) {
    throw InputError(
        "--out {} would overwrite a baseline; write elsewhere, and accept a record with `bench "
        "baseline save`",
        out.string());
  }
  if (size > 0 && !is_earlier_output(text, json, kind)) {
    throw InputError(
        "--out replaces only an earlier output of the same kind ({}), and {} is something else; "
        "name another file, or delete it",
        kind, out.string());
  }
  check_writable(out);
}

}  // namespace trainbench::inline output
