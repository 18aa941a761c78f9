#include "runners/system/machine/host.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <regex>
#include <thread>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

namespace trainbench::inline sys {
namespace {

// Returns the value of the first "key : value" line with this key.
std::string entry(const char* file, std::string_view key) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    const auto colon = line.find(':');
    if (colon != std::string::npos && boost::trim_copy(line.substr(0, colon)) == key) {
      return boost::trim_copy(line.substr(colon + 1));
    }
  }
  return {};
}

std::string first_word(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::string slug(std::string text) {
  for (const char* noise : {"(R)", "(TM)", "Processor", "CPU", "NVIDIA", "family", "model"}) {
    boost::replace_all(text, noise, " ");
  }
  std::string name;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) {
      name += static_cast<char>(std::tolower(c));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  return name;
}

// Virtual machines often give every generation the same name, so the numbers are part of it.
std::string cpu_model(const utsname& system) {
  const auto name = entry("/proc/cpuinfo", "model name");
  if (name.empty()) return system.machine;
  return fmt::format("{} (family {}, model {})", name, entry("/proc/cpuinfo", "cpu family"),
                     entry("/proc/cpuinfo", "model"));
}

}  // namespace

std::string describe_host(std::map<std::string, std::string>& details, std::int64_t threads) {
  utsname system{};
  uname(&system);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  details["cpu"] = cpu_model(system);
  details["cores"] = std::to_string(CPU_COUNT(&cores));
  details["kernel"] = fmt::format("{} {}", system.sysname, system.release);
  const auto governor = first_word("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
  if (!governor.empty()) details["governor"] = governor;
  for (const char* name :
       {"OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OMP_PROC_BIND", "KMP_BLOCKTIME", "MKL_NUM_THREADS",
        "MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES", "ONEDNN_MAX_CPU_ISA",
        "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "CUDA_LAUNCH_BLOCKING",
        "CUDA_MODULE_LOADING", "NVIDIA_TF32_OVERRIDE"}) {
    if (const char* value = std::getenv(name)) details[name] = value;
  }
  const auto gpu = details.contains("gpu") ? details["gpu"] : "";
  return slug(fmt::format("{} {} {}t", gpu, details["cpu"], threads));
}

bool belongs_to_machine(const std::filesystem::path& library) {
  constexpr std::array prefixes{"ld-",      "libc.",  "libc-",     "libm.",      "libm-",
                                "libmvec",  "libdl",  "librt",     "libpthread", "libutil",
                                "libcuda.", "libnss", "libresolv", "libnvidia-"};
  const auto name = library.filename().string();
  return name.find(".so") != std::string::npos &&
         std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

std::uint64_t available_memory_bytes(const std::filesystem::path& root) {
  const auto number = [](const std::string& text) {
    return std::strtoull(text.c_str(), nullptr, 10);
  };
  std::uint64_t least = number(entry((root / "proc/meminfo").c_str(), "MemAvailable")) * 1024;
  // Slurm and systemd set their limits on a group somewhere above the process's own.
  static const std::regex membership(R"(\d+:(|(.*,)?memory(,.*)?):/(.*))");
  std::ifstream groups(root / "proc/self/cgroup");
  std::smatch found;
  for (std::string line; std::getline(groups, line);) {
    if (!std::regex_match(line, found, membership)) continue;
    const bool unified = found.length(1) == 0;
    const auto top = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (std::filesystem::path group = found.str(4);; group = group.parent_path()) {
      const auto limit =
          number(first_word(top / group / (unified ? "memory.max" : "memory.limit_in_bytes")));
      if (limit > 0) least = std::min<std::uint64_t>(least, limit);  // "max" reads as 0
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

double busy_share() {
  const auto ticks = [] {
    std::ifstream in("/proc/stat");
    std::string label;
    std::array<double, 8>
        used_for_detection{};  // user, nice, system, idle, iowait, irq, softirq, steal
    in >> label;
    for (double& part : used_for_detection) in >> part;
    return std::pair(std::accumulate(used_for_detection.begin(), used_for_detection.end(), 0.0),
                     used_for_detection[3] + used_for_detection[4]);
  };
  const auto [all_before, idle_before] = ticks();
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  const auto [all, idle] = ticks();
  return all > all_before ? 1 - (idle - idle_before) / (all - all_before) : 0;
}

}  // namespace trainbench::inline sys
