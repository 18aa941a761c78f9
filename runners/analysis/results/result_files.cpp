#include "runners/analysis/results/result_files.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <set>

#include "runners/analysis/results/gbench_in.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/analysis/traces/trace_text.hpp"
#include "runners/model/record/record_fields.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;
namespace {

bool holds_results(const fs::directory_entry& entry) {
  const auto name = entry.path().filename().string();
  return entry.is_regular_file() && (name.ends_with(".json") || name.ends_with(".JSON")) &&
         !name.starts_with('.') && name != "policy.json" && name != "calibration.json";
}

[[noreturn]] void refuse_trace(const fs::path& path) {
  throw InputError(
      "{0} holds a profiler's trace, which is one recording and no result to judge. Use: bench "
      "explain {0}",
      path.string());
}

// pytest-benchmark and nvbench also keep their results under "benchmarks".
std::string_view other_tool(const JsonIn& json) {
  if (json.contains("machine_info") && json.contains("benchmarks")) return "pytest-benchmark";
  return json.contains("devices") && json.contains("benchmarks") ? "nvbench" : "";
}

struct OtherTool : InputError {
  using InputError::InputError;
};

}  // namespace

std::vector<fs::path> result_files(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const auto& path : paths) {
    std::set<fs::path> found;
    if (!fs::is_directory(path)) {
      found.insert(path);
    } else {
      for (const auto& entry : fs::recursive_directory_iterator(path)) {
        if (holds_results(entry)) found.insert(entry);
      }
    }
    if (found.empty() && holds_traces(path)) refuse_trace(path);
    if (found.empty()) throw InputError("the folder {} holds no .json file", path);
    for (const auto& file : found) {
      if (seen.insert(fs::absolute(file).lexically_normal()).second) files.push_back(file);
    }
  }
  return files;
}

Record parse_results(std::string text) {
  const auto json = parse_json(with_null_for_non_numbers(std::move(text)));
  if (const auto tool = other_tool(json); !tool.empty()) {
    throw OtherTool(
        "was written by {}, and bench reads its own records and Google Benchmark's JSON. Compare "
        "it with that tool's own command",
        tool);
  }
  if (json.contains("benchmarks")) return record_from_gbench(json);
  if (json.contains("format")) return record_from(json);
  throw InputError(
      R"(it has neither the "format" of a record nor Google Benchmark's "benchmarks")");
}

Record read_result_file(const fs::path& path) {
  if (looks_like_a_trace(path)) refuse_trace(path);
  auto text = read_file(path);
  try {
    return parse_results(std::move(text));
  } catch (const OtherTool& error) {
    throw InputError("{} {}", path.string(), error.what());
  } catch (const InputError& error) {
    throw InputError(
        "{} is not a readable result: {}. Google Benchmark writes a clean one with "
        "--benchmark_out=FILE",
        path.string(), error.what());
  }
}

void read_each(const std::vector<fs::path>& files,
               const std::function<void(const fs::path&, const Record&)>& take) {
  constexpr std::size_t read_at_once = 4;
  std::deque<std::future<Record>> reading;
  for (std::size_t i = 0; i < files.size(); ++i) {
    while (reading.size() < std::min(read_at_once, files.size() - i))
      reading.push_back(
          std::async(std::launch::async, read_result_file, files[i + reading.size()]));
    take(files[i], reading.front().get());
    reading.pop_front();
  }
}

}  // namespace trainbench::inline analysis
