#include "runners/output/formats/writers.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline output {

std::string gbench_text(const Record& record) {
  // Bencher and github-action-benchmark take each row as a benchmark, so there are no repetitions.
  auto rows = JsonOut::array();
  for (const auto& result : record.cases) {
    if (result.status != Status::ok || !result.seconds) continue;
    const double nanoseconds = *result.seconds * 1e9;
    JsonOut row{
        {"name", result.id},
        {"family_index", rows.size()},
        {"per_family_instance_index", 0},
        {"run_name", result.id},
        {"run_type", "iteration"},
        {"repetitions", 1},
        {"repetition_index", 0},
        {"threads", 1},
        {"iterations", std::max<std::int64_t>(result.steps_per_turn, 1)},
        {"real_time", nanoseconds},
        {"cpu_time", nanoseconds},  // Both tools need it, but only wall time is measured here.
        {"time_unit", "ns"}};
    if (result.images > 0)
      row["items_per_second"] = static_cast<double>(result.images) / *result.seconds;
    for (const auto& counter : result.series.counters())
      row.emplace(counter.metric.name, counter.value);
    rows.push_back(std::move(row));
  }
  const auto& environment = record.environment;
  JsonOut context{{"date", record.date},
                  {"executable", "bench"},
                  {"num_cpus", std::max<std::int64_t>(environment.threads, 1)},
                  {"caches", JsonOut::array()},
                  {"machine", environment.machine},
                  {"libtorch", environment.libtorch}};
  if (!record.origins.empty()) context["commit"] = record.origins.begin()->second.commit;
  return indented({{"context", std::move(context)}, {"benchmarks", std::move(rows)}});
}

}  // namespace trainbench::inline output
