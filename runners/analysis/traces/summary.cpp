#include "runners/analysis/traces/summary.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "runners/analysis/traces/cards.hpp"
#include "runners/analysis/traces/device_operators.hpp"
#include "runners/analysis/traces/idle.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t most_kernels = 200;
constexpr std::size_t most_operators = 400;
constexpr std::size_t steps_drawn = 3;
constexpr int slices = 300;
constexpr double empty_step = 0.02;  // A step under this share of the others' mean is empty.
// The profiler costs the host this long for each operator or call that it records. It is measured,
// and docs/figures.md says how.
constexpr double microseconds_an_event = 3.4;

template <typename Key, typename Row>
std::vector<Row> longest(const std::map<Key, Row>& rows, std::size_t most) {
  std::vector<Row> sorted;
  std::ranges::copy(std::views::values(rows), std::back_inserter(sorted));
  std::ranges::stable_sort(sorted, std::greater(), &Row::seconds);
  sorted.resize(std::min(sorted.size(), most));
  return sorted;
}

// Returns how long the device would take for a step if the host never kept it waiting.
double own_pace(const DeviceWork& device) {
  const auto queued = std::ranges::find(device.idle, Idleness::queued, &IdleTime::cause);
  return device.busy_seconds + (queued == device.idle.end() ? 0 : queued->seconds);
}

class Summary {
 public:
  explicit Summary(const Recording& recording)
      : recording_(recording),
        host_(recording),
        device_(recording, host_),
        waits_(waits_in(recording, host_, device_)),
        steps_(std::max(1.0, static_cast<double>(host_.steps().size()))) {}

  Profile profile() {
    const auto& step_marks = host_.steps();
    drawn_ = host_.window().hull();
    if (step_marks.size() > steps_drawn) {  // The job is most settled in the middle.
      const auto first = (step_marks.size() - steps_drawn + 1) / 2;
      drawn_ = {step_marks[first].start, step_marks[first + steps_drawn - 1].end};
    }
    traced_ = {.steps = std::ssize(step_marks),
               .ends_with_empty_step = ends_with_empty_step(),
               .seconds = a_step(host_.window().length()),
               .profiler_seconds = a_step(profiler_time()),
               .communication_seconds = a_step(((device_.communicating & device_.own) |
                                                (host_.communicating() & host_.window()))
                                                   .length()),
               .drawn_seconds = drawn_.length() / 1e6};
    for (const auto& [name, spans] : host_.phases()) {
      if (spans.length() > 0) traced_.phases.push_back({name, a_step(spans.length())});
      draw("host", name, spans);
    }
    Profile profile{.seconds = traced_.seconds, .phases = traced_.phases, .operators = operators()};
    if (device_.own.length() > 0) {
      profile.device = device_work();
      // The step lasts as long as the slower of host and device needs.
      profile.seconds = std::max(profile.seconds, own_pace(*profile.device));
    }
    profile.traced = traced_;
    return profile;
  }

 private:
  [[nodiscard]] double a_step(double microseconds) const { return microseconds / 1e6 / steps_; }

  // A faster host pays less for an event, so this is never taken for more than half of its time.
  [[nodiscard]] double profiler_time() const {
    const auto within = [&](const Event& event) { return host_.window().contains(event.start); };
    const auto events = std::ranges::count_if(recording_.ranges, within) +
                        std::ranges::count_if(recording_.calls, within);
    return std::min(microseconds_an_event * static_cast<double>(events),
                    host_.window().length() / 2);
  }

  [[nodiscard]] bool ends_with_empty_step() const {
    const auto& step_marks = host_.steps();
    if (step_marks.size() < 2) return false;
    const double others = (host_.window().length() - step_marks.back().length()) / (steps_ - 1);
    return step_marks.back().length() < empty_step * others;
  }

  void draw(const char* lane, std::string_view name, const Spans& spans) {
    if (spans.length_in(drawn_) == 0) return;
    auto& strip = traced_.strips.emplace_back(Strip{.lane = lane, .name = std::string(name)});
    const double width = drawn_.length() / slices;
    for (int i = 0; i < slices; ++i) {
      const Span slice{drawn_.start + i * width, drawn_.start + (i + 1) * width};
      strip.percent.push_back(std::llround(std::min(100.0, 100 * spans.length_in(slice) / width)));
    }
  }

  // A loader's own operators are left out, as they are in a live profile.
  [[nodiscard]] std::vector<Operator> operators() const {
    std::map<std::pair<std::string_view, std::uint32_t>, Operator> rows;
    for (const auto& call : host_.operators() | std::views::values | std::views::join) {
      const auto phase = host_.phase_at(call.start);
      if (phase == "data" || !host_.window().contains(call.start)) continue;
      auto& row = rows[{phase, call.name}];
      if (row.calls++ == 0)
        std::tie(row.phase, row.name) = std::pair(phase, recording_.names[call.name]);
      row.seconds += a_step(call.end - call.start);
    }
    for (auto& row : std::views::values(rows)) row.calls /= steps_;
    return longest(rows, most_operators);
  }

  [[nodiscard]] std::string operator_of(const Event* call) const {
    const auto* around = call == nullptr ? nullptr : host_.operator_around(*call);
    return around == nullptr ? "" : recording_.names[around->name];
  }

  void add_kernels(DeviceWork& device) const {
    std::map<std::uint32_t, std::string> names;
    std::map<std::tuple<std::string, std::string, std::string>, Kernel> rows;
    std::map<std::string, PhaseTime> phases;
    double launches = 0;
    for (const auto* launched : device_.launched) {
      const auto& work = *launched;
      if (work.activity == Activity::copy_in) {
        device.bytes_to_device += work.bytes / steps_;
        if (recording_.names[work.name].find("Pageable") != std::string::npos)
          device.pageable_seconds += a_step(work.end - work.start);
      }
      if (work.activity == Activity::copy_out) device.bytes_to_host += work.bytes / steps_;
      if (work.activity != Activity::kernel && work.activity != Activity::collective) continue;
      const auto* call = device_.call_for(work);
      const std::string phase(call == nullptr ? "other" : host_.phase_at(call->start));
      const auto [name, is_new] = names.try_emplace(work.name);
      if (is_new) name->second = short_kernel_name(recording_.names[work.name]);
      const Kernel kind{.name = name->second, .phase = phase, .launched_by = operator_of(call)};
      auto& row = rows.try_emplace({kind.name, phase, kind.launched_by}, kind).first->second;
      const double seconds = a_step(work.end - work.start);
      ++launches;
      ++row.calls;
      row.seconds += seconds;
      phases.try_emplace(phase, PhaseTime{phase}).first->second.seconds += seconds;
      device.kernel_seconds = device.kernel_seconds.value_or(0) + seconds;
    }
    for (auto& row : std::views::values(rows)) row.calls /= steps_;
    device.kernel_launches = launches / steps_;
    device.kernels = longest(rows, most_kernels);
    device.phases = longest(phases, phases.size());
  }

  // A read is a copy and then a synchronise, both in one operator, and counts once.
  void add_waits(DeviceWork& device) const {
    std::map<std::string, double> waited;
    double count = 0;
    const Event* last = nullptr;
    for (const auto& [call, cause, span] : waits_) {
      if (cause != Idleness::synchronise || !host_.window().contains(call->start)) continue;
      const auto* around = host_.operator_around(*call);
      const auto* whole = around == nullptr ? call : around;
      count += std::exchange(last, whole) == whole ? 0 : 1;
      waited[recording_.names[whole->name]] += call->end - call->start;
    }
    device.synchronisations = count / steps_;
    const auto most = std::ranges::max_element(waited, {}, [](const auto& w) { return w.second; });
    if (most != waited.end()) device.waits_most_in = most->first;
  }

  // From its first work to its last, the device shows one gap fewer than there are steps. The gap
  // before the first step's work stands in, but the profiler's own start may have emptied the
  // queue, so it counts for no more than the later ones do on average. What the steps last
  // beyond that lies after the device's last work.
  [[nodiscard]] Span window_for_idleness() const {
    const auto& steps = host_.steps();
    auto window = device_.own.hull();
    if (steps.size() == 1) return (host_.window() | device_.own).hull();
    double gaps = 0;
    double seen = 0;
    double busy_until = window.start;
    std::size_t next = 1;
    for (const auto* launched : device_.launched) {
      const auto& work = *launched;
      const auto* call = device_.call_for(work);
      for (; call != nullptr && next < steps.size() && call->start >= steps[next].start;
           ++next, ++seen)
        gaps +=
            std::max(0.0, work.start - std::exchange(busy_until, std::max(busy_until, work.start)));
      busy_until = std::max(busy_until, work.end);
    }
    if (seen > 0)
      window.start -= std::min(gaps / seen, std::max(0.0, window.start - steps[0].start));
    const auto marked = host_.window().hull();
    if (seen > 0)
      window.end = std::max(window.end, std::min(marked.end, window.start + marked.length()));
    return window;
  }

  // Returns the outermost operator that holds most of these times, if one does.
  [[nodiscard]] std::string activity_during(const Spans& times) const {
    std::map<std::uint32_t, double> held;
    for (const auto& call : host_.operators() | std::views::values | std::views::join)
      held[call.name] += times.length_in({call.start, call.end});
    const auto most = std::ranges::max_element(held, {}, [](auto& one) { return one.second; });
    const bool stands_out = most != held.end() && most->second > times.length() / 4;
    return stands_out ? recording_.names[most->first] : "";
  }

  void add_idle_time(DeviceWork& device) {
    const auto window = window_for_idleness();
    device.seconds = device.busy_seconds;
    for (const auto& [cause, spans] : idle_by_cause(recording_, host_, device_, waits_, window)) {
      if (spans.length() == 0) continue;
      const auto during = [&](const auto& phase) { return (phase.second & spans).length(); };
      device.idle.push_back({cause, a_step(spans.length()),
                             std::ranges::max_element(host_.phases(), {}, during)->first,
                             activity_during(spans)});
      device.seconds += device.idle.back().seconds;
      draw("idle", enum_name(cause), spans);
    }
    std::ranges::stable_sort(device.idle, std::greater(), &IdleTime::seconds);
  }

  DeviceWork device_work() {
    const auto exposed = device_.communicating - device_.computing;
    const auto copying = device_.copying - device_.computing - device_.communicating;
    DeviceWork device{.name = recording_.device.name,
                      .busy_share = device_.busy.length() / device_.busy.hull().length(),
                      .busy_seconds = a_step(device_.own.length()),
                      .copy_seconds = a_step((copying & device_.own).length()),
                      .exposed_seconds = a_step((exposed & device_.own).length()),
                      .peaks = peaks_of(recording_.device)};
    if (device_.communicating.length() > 0)
      device.overlap_share = 1 - exposed.length() / device_.communicating.length();
    device.operators = device_operators(recording_, host_, device_, device.peaks);
    add_kernels(device);
    add_waits(device);
    draw("device", "computing", device_.busy - exposed - copying);
    draw("device", "communicating", exposed);
    draw("device", "copying", copying);
    add_idle_time(device);
    return device;
  }

  const Recording& recording_;
  Host host_;
  Device device_;
  std::vector<Wait> waits_;
  double steps_;
  Span drawn_;
  Traced traced_;
};

}  // namespace

void fit_idle_time_to_step(Profile& profile) {
  if (!profile.device || profile.device->seconds <= profile.seconds) return;
  auto& device = *profile.device;
  const double own = own_pace(device);
  for (auto& idle : device.idle) {
    if (idle.cause != Idleness::queued)
      idle.seconds *= (profile.seconds - own) / (device.seconds - own);
  }
  std::erase_if(device.idle, [](const IdleTime& idle) { return idle.seconds <= 0; });
  device.seconds = profile.seconds;
}

Profile profile_of(const Recording& recording) { return Summary(recording).profile(); }

}  // namespace trainbench::inline analysis
