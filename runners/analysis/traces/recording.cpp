#include "runners/analysis/traces/recording.hpp"

#include <algorithm>
#include <cmath>
#include <istream>
#include <map>
#include <string_view>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "runners/analysis/traces/clock_offset.hpp"
#include "runners/analysis/traces/cut_off.hpp"
#include "runners/analysis/traces/inputs_text.hpp"
#include "runners/analysis/traces/kernel_names.hpp"
#include "runners/analysis/traces/trace_text.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using namespace std::string_view_literals;
using Json = nlohmann::json;

constexpr int max_depth = 64;
constexpr std::size_t longest_name = 2000;
constexpr double latest_time = 0x1p62;

// One entry of "traceEvents", as the file gives it.
struct Entry {
  std::string phase;
  std::string category;
  std::string name;
  std::string thread;
  InputsText inputs;
  double process = 0;
  double start = 0;
  double length = -1;
  double correlation = 0;
  double bytes = 0;
};

// Before PyTorch 1.12 the categories had capitals, and annotations were operators.
bool is_range(std::string_view category) {
  return category == "cpu_op" || category == "user_annotation" || category == "Operator";
}

bool is_call(std::string_view category) {
  return category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime";
}

std::optional<Activity> activity_of(std::string_view category, std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (category == "kernel" || category == "Kernel") return Activity::kernel;
  if (category == "gpu_memset" || category == "Memset") return Activity::other_memory;
  if (category != "gpu_memcpy" && category != "Memcpy") return std::nullopt;
  return has("HtoD")   ? Activity::copy_in
         : has("DtoH") ? Activity::copy_out
                       : Activity::other_memory;
}

std::int64_t whole(double value) {
  return static_cast<std::int64_t>(std::clamp(value, -latest_time, latest_time));
}

using Devices = std::map<double, DeviceProperties>;

// Sorts entries into a recording.
class Collector {
 public:
  void add(const Entry& entry) {
    // CUPTI leaves a time at 0 when it could not read it, which would stretch a trace by decades.
    const bool timeless = entry.start == 0 && latest_ > 1e11;
    if (entry.phase != "X"sv || entry.length < 0 || timeless) return;
    if (std::abs(entry.start) + entry.length > latest_time) return;
    latest_ = std::max(latest_, entry.start);
    if (is_range(entry.category)) {
      recording_.ranges.push_back({event_for(entry, entry.thread), number_of(entry.inputs)});
    } else if (is_call(entry.category)) {
      recording_.calls.push_back(event_for(entry, entry.thread));
    } else if (const auto activity = activity_of(entry.category, entry.name)) {
      recording_.work.push_back({event_for(entry, ""), *activity, std::max(0.0, entry.bytes)});
    }
  }

  Recording finish(const Devices& devices) && {
    const auto tidy = [](auto& events) {
      std::ranges::stable_sort(events, {},
                               [](const Event& e) { return std::pair(e.start, -e.end); });
    };
    tidy(recording_.ranges);
    tidy(recording_.calls);
    tidy(recording_.work);
    drop_cut_off_steps(recording_);
    std::vector<bool> communicates;
    std::ranges::transform(recording_.names, std::back_inserter(communicates), is_collective);
    std::map<std::uint32_t, double> busy;
    for (auto& work : recording_.work) {
      busy[work.place] += work.end - work.start;
      if (work.activity == Activity::kernel && communicates[work.name])
        work.activity = Activity::collective;
    }
    if (!busy.empty()) {
      const auto busiest =
          std::ranges::max_element(busy, {}, [](const auto& one) { return one.second; })->first;
      std::erase_if(recording_.work, [&](const Event& work) { return work.place != busiest; });
      const auto place = std::ranges::find(places_, busiest, [](auto& one) { return one.second; });
      const auto named = devices.find(place->first.first);  // A device's pid is its index.
      if (!devices.empty())
        recording_.device = (named == devices.end() ? devices.begin() : named)->second;
    }
    remove_clock_offset(recording_);
    return std::move(recording_);
  }

 private:
  std::uint32_t number_of(const InputsText& inputs) {
    if (inputs.text().empty()) return 0;
    const auto [entry, added] = inputs_.try_emplace(inputs.text(), recording_.inputs.size());
    if (added) recording_.inputs.push_back(inputs.text());
    return entry->second;
  }

  Event event_for(const Entry& entry, const std::string& thread) {
    if (++events_ > max_trace_events) {
      throw InputError("a trace may hold {} events, and this holds more. Record fewer steps",
                       format_count(max_trace_events));
    }
    const auto [name, added] = names_.try_emplace(entry.name, names_.size());
    if (added) recording_.names.push_back(entry.name);
    const auto place = places_.try_emplace({entry.process, thread}, places_.size()).first;
    return {.start = entry.start,
            .end = entry.start + entry.length,
            .correlation = whole(entry.correlation),
            .name = name->second,
            .place = place->second};
  }

  Recording recording_;
  std::unordered_map<std::string, std::uint32_t> names_;
  std::unordered_map<std::string, std::uint32_t> inputs_;
  std::map<std::pair<double, std::string>, std::uint32_t> places_;
  std::size_t events_ = 0;
  double latest_ = 0;
};

// Implements nlohmann_json's SAX interface. A trace is a list of entries, bare or in "traceEvents".
class Reader {
 public:
  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool binary(Json::binary_t& /*value*/) { return true; }
  bool number_integer(std::int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) { return number(value); }

  bool string(std::string& text) {
    if (text.size() > longest_name) text.resize(longest_name);
    if (entry_.inputs.is_open()) {
      entry_.inputs.add(text);
    } else if (in_entry(0)) {
      if (key_ == "ph"sv) entry_.phase = text;
      if (key_ == "cat"sv) entry_.category = text;
      if (key_ == "name"sv) entry_.name = text;
      if (key_ == "tid"sv) entry_.thread = text;
    } else if (in_device() && key_ == "name"sv) {
      device_.second.name = text;
    }
    return true;
  }

  bool key(std::string& text) {
    key_.swap(text);
    if (depth_ == 1) section_ = key_;
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    descend();
    if (in_entry(0)) {
      for (auto* text : {&entry_.phase, &entry_.category, &entry_.name, &entry_.thread})
        text->clear();
      entry_.process = entry_.start = entry_.correlation = entry_.bytes = 0;
      entry_.length = -1;
      entry_.inputs.clear();
    }
    return true;
  }

  bool end_object() {
    if (in_entry(0)) collector_.add(entry_);
    if (in_device()) devices_.insert(std::exchange(device_, {}));
    --depth_;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (in_entry(1) || entry_.inputs.is_open()) entry_.inputs.start_list(key_);
    descend();
    if (depth_ == 1 || (depth_ == 2 && section_ == "traceEvents"sv)) {
      list_depth_ = depth_;
      had_list_ = true;
    }
    return true;
  }

  bool end_array() {
    if (entry_.inputs.is_open()) entry_.inputs.end_list();
    if (depth_-- == list_depth_) list_depth_ = 0;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception&) {
    stopped_at_ = position;
    return false;
  }

  Recording read(TraceText& text) && {
    std::istream stream(&text);
    if (!Json::sax_parse(stream, this)) {
      if (stopped_at_ <= 1 && text.sgetc() == EOF) throw InputError("it is empty");
      if (text.sgetc() != EOF) throw InputError("it stops being JSON at byte {}", stopped_at_);
      throw InputError(
          "it is cut short, after {}. The job may have ended while the profiler was writing; "
          "record or copy it again",
          format_bytes(static_cast<double>(stopped_at_)));
    }
    if (!had_list_) throw InputError(R"(it has no "traceEvents")");
    auto recording = std::move(collector_).finish(devices_);
    recording.rank = rank_;
    recording.world_size = world_size_;
    return recording;
  }

 private:
  [[nodiscard]] bool in_entry(int deeper) const {
    return list_depth_ > 0 && depth_ == list_depth_ + 1 + deeper;
  }

  [[nodiscard]] bool in_device() const { return depth_ == 3 && section_ == "deviceProperties"sv; }

  void descend() {
    if (++depth_ > max_depth)
      throw InputError("JSON may nest {} deep and this nests deeper", max_depth);
  }

  bool number(double value) {
    if (entry_.inputs.is_open()) {
      entry_.inputs.add(whole(value));
    } else if (in_entry(0)) {
      if (key_ == "ts"sv) entry_.start = value;
      if (key_ == "dur"sv) entry_.length = value;
      if (key_ == "pid"sv) entry_.process = value;
      if (key_ == "tid"sv) entry_.thread = std::to_string(whole(value));
    } else if (in_entry(1)) {
      if (key_ == "correlation"sv) entry_.correlation = value;
      if (key_ == "bytes"sv) entry_.bytes = value;
    } else if (depth_ == 2 && section_ == "distributedInfo"sv) {
      if (key_ == "rank"sv) rank_ = whole(value);
      if (key_ == "world_size"sv) world_size_ = whole(value);
    } else if (in_device()) {
      if (key_ == "id"sv) device_.first = value;
      if (key_ == "computeMajor"sv) device_.second.major = value;
      if (key_ == "computeMinor"sv) device_.second.minor = value;
      if (key_ == "numSms"sv) device_.second.multiprocessors = value;
    }
    return true;
  }

  Collector collector_;
  Entry entry_;
  std::string key_;
  std::string section_;  // The parser is under this top-level key.
  int depth_ = 0;
  int list_depth_ = 0;  // It is 0 outside the list of entries.
  bool had_list_ = false;
  std::size_t stopped_at_ = 0;
  std::pair<double, DeviceProperties> device_;
  Devices devices_;
  std::int64_t world_size_ = 0;
  std::optional<std::int64_t> rank_;
};

}  // namespace

Recording read_recording(const std::filesystem::path& path) {
  TraceText text(path);
  auto recording = Reader().read(text);
  if (recording.ranges.empty() && recording.work.empty()) {
    throw InputError(
        "it holds no operator and no kernel from PyTorch's profiler. Save one with "
        "export_chrome_trace, after the profiler's schedule has reached its active steps");
  }
  return recording;
}

}  // namespace trainbench::inline analysis
