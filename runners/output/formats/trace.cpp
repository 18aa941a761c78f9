#include "runners/output/formats/writers.hpp"
#include "runners/system/text/json.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {

std::string trace_text(const Record& record) {
  auto events = JsonOut::array();
  int process = 0;
  for (const auto& result : record.cases) {
    if (!result.profile || !result.profile->timeline) continue;
    const auto& timeline = *result.profile->timeline;
    const auto add = [&](const char* kind, const std::string& name) -> JsonOut& {
      return events.emplace_back(
          JsonOut{{"ph", kind}, {"name", name}, {"pid", process}, {"tid", process}});
    };
    ++process;
    add("M", "process_name")["args"]["name"] = result.id;
    double last_operator = 0;
    for (std::size_t i = 0; i < timeline.name.size(); ++i) {
      if (i >= std::min(timeline.start.size(), timeline.duration.size()) || timeline.name[i] < 0 ||
          timeline.name[i] >= std::ssize(timeline.names)) {
        throw InputError("the timeline of {} is damaged at event {}; run it again", result.id, i);
      }
      const auto& name = timeline.names[timeline.name[i]];
      auto& event = add("X", name);
      event["ts"] = timeline.start[i];
      event["dur"] = timeline.duration[i];
      if (name.starts_with("aten::")) last_operator = timeline.start[i] + timeline.duration[i];
    }
    if (timeline.dropped == 0) continue;
    auto& cut = add("i", fmt::format("cut here: {} later events are left out",
                                     format_count(static_cast<double>(timeline.dropped))));
    cut["ts"] = last_operator;
    cut["s"] = "p";
  }
  if (process == 0) {
    throw InputError(
        "this record holds no timeline (baselines and brief records keep none); export a run's "
        "record");
  }
  return indented({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}});
}

}  // namespace trainbench::inline output
