#include "runners/analysis/results/other_files.hpp"

#include <fstream>

#include "runners/system/text/error.hpp"

namespace trainbench::inline analysis {

void refuse_other_tools_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return;
  std::string head(1 << 16, '\0');
  head.resize(std::ifstream(path).read(head.data(), std::ssize(head)).gcount());
  const auto has = [&](std::string_view part) { return head.find(part) != std::string::npos; };
  const auto name = path.filename().string();
  const auto refuse = [&](std::string_view what, std::string_view reader) {
    throw InputError(
        "{} is {}. Open it with {}. bench explain reads its own records, and the traces that "
        "torch.profiler saves with export_chrome_trace",
        path.string(), what, reader);
  };
  const bool is_json = head.find_first_of("{[") == head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (head.starts_with("SQLite format 3")) {
    refuse("an SQLite database, such as Nsight Systems or rocprof exports",
           "nsys stats or that tool");
  } else if (name.ends_with(".nsys-rep") || name.ends_with(".qdrep") ||
             name.ends_with(".ncu-rep")) {
    refuse("a report of Nsight", "Nsight");
  } else if (name.ends_with(".xplane.pb") ||
             (head.starts_with('\n') && !is_json && (has("/host:") || has("/device:")))) {
    refuse("an XPlane profile of JAX or TensorFlow", "XProf or TensorBoard");
  } else if (head.starts_with('\x80') && has("segments")) {
    refuse("a memory snapshot of PyTorch", "PyTorch's memory_viz");
  } else if (head.starts_with('\x80')) {
    refuse("a Python pickle", "the program that wrote it");
  } else if (is_json && has(R"("machine_info")") &&
             (has(R"("commit_info")") || has(R"("benchmarks")"))) {
    refuse("a result of pytest-benchmark", "pytest-benchmark compare");
  } else if (is_json && has(R"("rocprofiler-sdk-tool")")) {
    refuse("a profile of rocprofv3", "rocprofv3");
  } else if (is_json && has(R"("benchmarks")") && has(R"("context")")) {
    refuse("a result of Google Benchmark, which holds no profile", "bench compare or bench report");
  }
}

}  // namespace trainbench::inline analysis
