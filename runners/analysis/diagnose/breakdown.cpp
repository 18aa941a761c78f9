#include "runners/analysis/diagnose/breakdown.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <regex>
#include <set>

#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/device_text.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t operators_shown = 6;
constexpr double least_shown = 0.02;

std::string phases_line(std::string_view title, const std::vector<PhaseTime>& phases, double step) {
  std::vector<std::string> parts;
  for (const auto& phase : phases) {
    if (phase.seconds < 0.001 * step) continue;
    parts.push_back(phase.name + " " + format_percentage(phase.seconds / step));
  }
  return fmt::format("{}: {}", title, fmt::join(parts, ", "));
}

void add_heaviest_operators(const Profile& profile, std::vector<std::string>& lines) {
  std::map<std::pair<std::string, std::string>, Operator> by_name;
  for (const auto& row : profile.operators) {
    auto& sum =
        by_name.try_emplace({row.phase, row.name}, Operator{.phase = row.phase, .name = row.name})
            .first->second;
    sum.calls += row.calls;
    sum.seconds += row.seconds;
    if (row.seconds > sum.seconds / 2) sum.location = row.location;
  }
  std::vector<Operator> rows;
  std::ranges::copy(std::views::values(by_name), std::back_inserter(rows));
  std::ranges::stable_sort(rows, std::greater(), &Operator::seconds);
  // On a device each row has the longer of its host's and its kernels' time, which may add up to
  // more.
  double whole = 0;
  for (const auto& row : rows) whole += row.seconds;
  whole = std::max(whole, profile.seconds);
  if (!rows.empty()) lines.emplace_back("heaviest operators:");
  for (const auto& row : rows | std::views::take(operators_shown)) {
    lines.push_back(fmt::format(
        "  {:>5} {} in {}, {} call{}{}", format_percentage(row.seconds / whole), row.name,
        row.phase, format_count(row.calls), row.calls == 1 ? "" : "s", at_location(row.location)));
  }
}

void add_hottest_functions(const Profile& profile, std::vector<std::string>& lines) {
  for (const auto& function : profile.functions | std::views::take(operators_shown)) {
    const double share = function.seconds / profile.seconds;
    if (share < least_shown) break;
    if (&function == profile.functions.data()) lines.emplace_back("Python, between operators:");
    lines.push_back(fmt::format("  {:>5} {} in {}{}", format_percentage(share), function.name,
                                function.phase, at_location(function.location)));
  }
}

using Shares = std::map<std::string, double>;

void add_ranking(std::string title, const Shares& shares, std::vector<std::string>& lines) {
  std::vector<std::pair<std::string, double>> ranked(shares.begin(), shares.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  if (ranked.empty() || ranked[0].second < least_shown) return;
  lines.push_back(std::move(title));
  for (const auto& [name, share] : ranked | std::views::take(operators_shown)) {
    if (share >= least_shown)
      lines.push_back(fmt::format("  {:>5} {}", format_percentage(std::min(share, 1.0)), name));
  }
}

// The sampler sees a backward pass as one line. Its operators tell which lines it is for.
void add_heaviest_lines(const Profile& profile, std::vector<std::string>& lines) {
  const auto& real = profile.undisturbed.value();
  double sampled = 0;
  double observed = 0;
  Shares by_location;
  for (const auto& line : real.lines)
    (line.phase == "backward" ? sampled : by_location[line.location]) +=
        line.seconds / real.seconds;
  const auto backward = [](const Operator& row) { return row.phase == "backward"; };
  for (const auto& row : profile.operators | std::views::filter(backward)) observed += row.seconds;
  for (const auto& row : profile.operators | std::views::filter(backward))
    by_location[row.location] += observed > 0 ? sampled * row.seconds / observed : 0;
  Shares shares;
  for (const auto& [location, share] : by_location) {
    const auto source = profile.sources.find(location);
    if (location.empty()) continue;
    shares[source == profile.sources.end() ? location : location + "  " + source->second] = share;
  }
  add_ranking(
      sampled > 0 ? "heaviest lines, each with its part of the backward pass:" : "heaviest lines:",
      shares, lines);
}

// Where one line runs the whole step, as `trainer.train()` does, the library's own lines say more.
void add_library_lines(const Undisturbed& real, std::vector<std::string>& lines) {
  std::map<std::string, std::set<std::string>> phases;
  for (const auto& line : real.lines) phases[line.location].insert(line.phase);
  const auto runs_the_loop = [](const auto& entry) {
    return entry.second.contains("backward") && entry.second.size() > 1;
  };
  if (std::ranges::none_of(phases, runs_the_loop)) return;
  Shares shares;
  for (const auto& [line, seconds] : real.library_lines) shares[line] = seconds / real.seconds;
  add_ranking("heaviest lines in the library that runs the loop:", shares, lines);
}

// "model.layers.7.attn.q_proj" has the role "model.layers.*.attn". A bare sequence has no roles.
std::string role_of_module(const std::string& name) {
  static const std::regex repeated(R"(^(.*?)\.\d+(\.[A-Za-z_]\w*).*)");
  return std::regex_replace(name, repeated, "$1.*$2");
}

void add_heaviest_modules(const Profile& profile, std::vector<std::string>& lines) {
  double whole = 0;
  for (const auto& part : profile.modules) whole += part.seconds;
  whole = std::max(whole, profile.seconds);
  Shares roles;
  Shares classes;
  for (const auto& part : profile.modules) {
    roles[role_of_module(part.name)] += part.seconds / whole;
    if (!part.type.empty()) classes[part.type] += part.seconds / whole;
  }
  add_ranking("heaviest modules, forward and backward:", roles, lines);
  add_ranking("heaviest classes of module:", classes, lines);
}

}  // namespace

std::string time_change(double before, double after) {
  return fmt::format("{} -> {} ({}{})", format_seconds(before), format_seconds(after),
                     after >= before ? "+" : "-", format_seconds(std::abs(after - before)));
}

std::string in_module(const Operator& row) { return row.module.empty() ? "" : " in " + row.module; }

std::string shapes_text(const Operator& row) {
  return fmt::format("{}", fmt::join(row.shapes, " x "));
}

std::optional<double> share_of_matmul_rate(const CaseResult& result) {
  if (!result.work || !result.profile || result.profile->matmul_flops_per_second <= 0) {
    return std::nullopt;
  }
  const double seconds = result.seconds.value_or(result.profile->seconds);
  if (seconds <= 0) return std::nullopt;
  return result.work->flops / seconds / result.profile->matmul_flops_per_second;
}

std::vector<std::string> breakdown(const CaseResult& result) {
  auto lines = rank_lines(result);
  const auto* real =
      result.profile && result.profile->undisturbed ? &*result.profile->undisturbed : nullptr;
  if (real != nullptr && result.launches.empty()) {
    lines.push_back(coverage_text(real->coverage));
  } else if (result.coverage) {
    lines.push_back((result.launches.empty() ? "under the profiler, " : "") +
                    coverage_text(*result.coverage));
  }
  if (const auto& work = result.work) {
    const auto peak =
        work->peak_bytes > 0 ? ", " + format_bytes(work->peak_bytes) + " at the peak" : "";
    lines.push_back(fmt::format("work: {} operators, {} FLOPs, {} host reads{}",
                                format_count(work->ops), format_count(work->flops),
                                format_count(work->host_reads), peak));
  }
  if (!result.profile || result.profile->seconds <= 0) return lines;
  const auto& profile = *result.profile;
  if (const auto rate = share_of_matmul_rate(result); rate && *rate > 0) {
    lines.push_back(fmt::format("rate: {} of a matmul on this device ({:.0f} GFLOP/s)",
                                format_percentage(*rate), profile.matmul_flops_per_second / 1e9));
  }
  std::ranges::move(device_lines(result), std::back_inserter(lines));
  if (profile.traced) {
    lines.push_back(
        phases_line("phases on the host", profile.traced->phases, profile.traced->seconds));
  } else {
    lines.push_back(phases_line("phases", profile.phases, profile.seconds));
  }
  if (real != nullptr && real->seconds > 0 && !profile.traced) add_heaviest_lines(profile, lines);
  if (real != nullptr && real->seconds > 0) add_library_lines(*real, lines);
  add_heaviest_modules(profile, lines);
  // In a trace an operator's time is the host's, and the kernels say more.
  if (result.work || traced_device(result) == nullptr) add_heaviest_operators(profile, lines);
  if (real == nullptr || profile.traced) add_hottest_functions(profile, lines);
  return lines;
}

std::string what_was_checked(const CaseResult& result) {
  if (!result.profile || result.profile->counts_only) return {};
  const auto& profile = *result.profile;
  if (profile.undisturbed && !profile.waste)  // Nothing observed its operators.
    return "Checked: waits for data, time outside compiled code, growth from step to step, file "
           "writes, compilations.";
  std::vector<std::string> parts{"waits for data", "reads by the host", "loops of small operators",
                                 "validation inside the step", "memory layouts"};
  if (traced_device(result) != nullptr)
    parts.insert(parts.end(), {"why the device is idle", "its kernels"});
  if (profile.waste) {
    parts.insert(parts.end(), {"number types", "padding", "unused results and gradients",
                               "repeated work", "growth from step to step"});
  }
  if (const auto& real = profile.undisturbed) {
    parts.insert(parts.end(), {"time outside the model", "file writes", "compilations"});
    parts.push_back(fmt::format("threads against cores ({} and {})", profile.threads, real->cores));
  }
  return fmt::format("Checked: {}.", fmt::join(parts, ", "));
}

}  // namespace trainbench::inline analysis
