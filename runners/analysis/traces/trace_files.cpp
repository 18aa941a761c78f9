#include "runners/analysis/traces/trace_files.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <regex>

#include "runners/analysis/traces/operator_times.hpp"
#include "runners/analysis/traces/summary.hpp"
#include "runners/analysis/traces/trace_text.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;
namespace {

// A file that is only named like a trace counts too, or a rank's empty trace would go unnoticed.
bool is_trace(const fs::directory_entry& entry) {
  const auto name = entry.path().filename().string();
  if (name.starts_with('.')) return false;
  return looks_like_a_trace(entry) || name.ends_with(".trace.json") ||
         name.ends_with(".trace.json.gz");
}

// The profiler puts the time in the names that it chooses, so the latest of a rank comes last.
std::vector<fs::path> traces_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::copy_if(fs::directory_iterator(folder), {}, std::back_inserter(files), is_trace);
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(file.native().size(), file); });
  return files;
}

struct TraceFile {
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;
  Profile profile;
  std::vector<std::string> warnings;
};

TraceFile read_trace(const fs::path& file) {
  try {
    const auto recording = read_recording(file);
    TraceFile trace{.rank = recording.rank,
                    .world_size = recording.world_size,
                    .profile = profile_of(recording),
                    .warnings = recording.warnings};
    fit_idle_time_to_step(trace.profile);
    static const std::regex numbered(R"(rank[-_]?(\d{1,9}))", std::regex::icase);
    const auto name = file.filename().string();
    if (std::smatch found; !trace.rank && std::regex_search(name, found, numbered))
      trace.rank = std::stoll(found[1]);
    return trace;
  } catch (const InputError& error) {
    throw InputError("{} is not a readable trace: {}", file.string(), error.what());
  }
}

Rank rank_with(std::int64_t number, const Profile& profile) {
  const auto device = profile.device.value_or(DeviceWork{});
  const auto& traced = profile.traced.value();
  return {.rank = number,
          .seconds = profile.seconds,
          .communication_seconds = traced.communication_seconds,
          .busy_share = device.busy_share,
          .overlap_share = device.overlap_share,
          .phases = traced.phases};
}

using Ranks = std::map<std::int64_t, Profile>;

// Per-step values can be compared only between traces that agree in this.
std::string_view step_marking(const Profile& profile) {
  const auto& traced = profile.traced.value();
  if (traced.steps == 0) return "has no step marks";
  return traced.ends_with_empty_step ? "ends with an empty step" : "has whole steps";
}

// A rank that was recorded in another way than most would pass for a straggler.
void leave_out_odd_ranks(Ranks& ranks, CaseResult& result) {
  const auto traits = [](const Profile& profile) {
    return fmt::format("{} and shows {} on a device", step_marking(profile),
                       profile.device ? "work" : "no work");
  };
  std::map<std::string, int, std::greater<>> counts;  // In a tie, the kind with more evidence wins.
  for (const auto& profile : std::views::values(ranks)) ++counts[traits(profile)];
  const auto usual = std::ranges::max_element(counts, {}, [](auto& e) { return e.second; })->first;
  std::erase_if(ranks, [&](const auto& rank) {
    if (traits(rank.second) == usual) return false;
    result.warnings.push_back(fmt::format("rank {} is left out: it {}, while each of the others {}",
                                          rank.first, traits(rank.second), usual));
    return true;
  });
}

void read_ranks(const fs::path& folder, CaseResult& result) {
  const auto files = traces_in(folder);
  if (files.empty()) {
    throw InputError("the folder {} holds no profiler trace. Folders inside it are not searched",
                     folder.string());
  }
  Ranks ranks;
  std::int64_t world_size = 0;
  for (const auto& file : files) {
    auto trace = read_trace(file);
    for (const auto& warning : trace.warnings)
      result.warnings.push_back(file.filename().string() + ": " + warning);
    world_size = std::max(world_size, trace.world_size);
    ranks[trace.rank.value_or(0)] = std::move(trace.profile);
  }
  if (files.size() > ranks.size()) {
    result.warnings.push_back(fmt::format(
        "the folder holds {} of {}, and only the last by name of each rank is explained",
        counted(files.size(), "trace"), counted(ranks.size(), "rank")));
  }
  if (world_size > std::ssize(ranks)) {
    result.warnings.push_back(
        fmt::format("the job has {} ranks, and the folder holds traces of {}. The one at fault may "
                    "be among the rest",
                    world_size, ranks.size()));
  }
  leave_out_odd_ranks(ranks, result);
  for (const auto& [number, profile] : ranks) {
    if (ranks.size() > 1) result.ranks.push_back(rank_with(number, profile));
    if (!result.profile || profile.seconds > result.profile->seconds) result.profile = profile;
  }
}

}  // namespace

bool holds_traces(const fs::path& path) {
  return fs::is_directory(path) ? !traces_in(path).empty() : is_trace(fs::directory_entry(path));
}

CaseResult read_traces(const fs::path& path) {
  CaseResult result{.id = path.string()};
  result.time_gated = false;
  if (fs::is_directory(path)) {
    read_ranks(path, result);
  } else {
    auto trace = read_trace(path);
    result.profile = std::move(trace.profile);
    result.warnings = std::move(trace.warnings);
  }
  const auto& traced = result.profile.value().traced.value();
  if (traced.ends_with_empty_step) {
    const double factor = static_cast<double>(traced.steps) / static_cast<double>(traced.steps - 1);
    result.warnings.push_back(fmt::format(
        "the last of its {} steps is empty, because the loop ended while the profiler was still "
        "recording. Without it a step takes about {}, and each figure a step is {} as large",
        traced.steps, format_seconds(factor * traced.seconds), format_ratio(factor)));
  }
  if (traced.steps > 0) {
    result.seconds = result.profile->seconds;
  } else {
    result.message = fmt::format(
        "The trace has no step marks, so its {} count as one step, and a device's shares are of "
        "the time from its first work to its last. To get marks, give the profiler a schedule and "
        "call its step().",
        format_seconds(traced.seconds));
  }
  return result;
}

std::string caution_for(const CaseResult& before, const CaseResult& after) {
  std::string caution =
      "Two single recordings are no verdict: they cannot tell a change from noise. For one, use "
      "bench run --script COMMAND --against REV.";
  const auto base = step_marking(before.profile.value());
  const auto now = step_marking(after.profile.value());
  if (base == now) return caution;
  return fmt::format("These figures a step cannot be compared: {} {}, and {} {}. {}", before.id,
                     base, after.id, now, caution);
}

void add_trace(const fs::path& file, Measurement& side) {
  auto& profile = side.profile.value();
  const auto recording = read_recording(file);
  std::ranges::copy(recording.warnings, std::back_inserter(side.warnings));
  auto seen = profile_of(recording);
  if (!seen.device)
    throw InputError("it holds no kernel; the profiler may be barred from the device");
  if (profile.device) {  // These were counted over every step.
    seen.device->bytes_to_device = profile.device->bytes_to_device;
    seen.device->bytes_to_host = profile.device->bytes_to_host;
  }
  side.series.add(metrics::device_work, seen.device->busy_seconds);
  side.series.add(metrics::kernel_launches, seen.device->kernel_launches.value_or(0));
  profile.device = std::move(seen.device);
  profile.traced = std::move(seen.traced);
  add_device_times(profile);
}

}  // namespace trainbench::inline analysis
