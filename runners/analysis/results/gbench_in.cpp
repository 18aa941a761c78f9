#include "runners/analysis/results/gbench_in.hpp"

#include <array>
#include <numeric>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using Figures = std::map<std::string, double>;  // Holds the counters, and "real_time" in seconds.

struct Row {
  std::string name;
  std::string run_name;
  std::string run_type;
  std::string aggregate_name;
  std::string time_unit = "ns";
  std::optional<double> real_time;
  std::int64_t repetitions = 0;
  bool error_occurred = false;
  std::string error_message;
  bool skipped = false;
  std::string skip_message;
};

void fields(auto& field, Row& r) {
  field("name", r.name, Presence::required);
  field("run_name", r.run_name);
  field("run_type", r.run_type);
  field("aggregate_name", r.aggregate_name);
  field("time_unit", r.time_unit);
  field("real_time", r.real_time);
  field("repetitions", r.repetitions);
  field("error_occurred", r.error_occurred);
  field("error_message", r.error_message);
  field("skipped", r.skipped);
  field("skip_message", r.skip_message);
}

struct Rows {
  std::string name;
  std::map<std::string, std::vector<double>> samples;
  std::map<std::string, Figures> aggregates;
  std::int64_t repetitions = 0;
  Status failure = Status::ok;
  std::string message;
};

double seconds_in(const Row& row) {
  static const Figures units{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  if (!units.contains(row.time_unit)) {
    throw InputError("time_unit must be ns, us, ms or s; {} has '{}'", row.name, row.time_unit);
  }
  return row.real_time.value_or(0) * units.at(row.time_unit);
}

Figures figures_in(const JsonIn& json, const Row& row) {
  static const std::set<std::string, std::less<>> not_counters{
      "cpu_time",  "family_index",     "iterations",  "per_family_instance_index",
      "real_time", "repetition_index", "repetitions", "threads"};
  Figures figures{{"real_time", seconds_in(row)}};
  for (const auto& [name, value] : json.items()) {
    if (value.is_number() && !not_counters.contains(name)) figures[name] = value.get<double>();
  }
  return figures;
}

// Before release 1.5 only its name tells an aggregate, and a benchmark may be called BM_mean.
void mark_old_aggregate(Row& row, const std::set<std::string>& names) {
  const auto cut = row.name.rfind('_');
  if (cut == std::string::npos || row.run_type == "iteration") return;
  const auto stem = row.name.substr(0, cut);
  const auto suffix = row.name.substr(cut + 1);
  const auto pair = [&](const char* one, const char* other) {
    return names.contains(stem + one) && names.contains(stem + other);
  };
  const bool statistic =
      suffix == "mean" || suffix == "median" || suffix == "stddev" || suffix == "cv";
  if (row.run_type == "aggregate" || (statistic && pair("_mean", "_stddev")) ||
      ((suffix == "BigO" || suffix == "RMS") && pair("_BigO", "_RMS"))) {
    if (row.aggregate_name.empty()) row.aggregate_name = suffix;
    if (row.run_name.empty()) row.run_name = stem;
  }
}

Better direction_of(const std::string& counter) {
  if (counter.ends_with("_per_second") || counter.ends_with("/s")) return Better::higher;
  const bool memory = counter == "allocs_per_iter" || counter == "max_bytes_used" ||
                      counter == "total_allocated_bytes";
  return memory ? Better::lower : Better::neither;
}

// Where the repetitions were not saved, each value is their median, or else their mean.
void take_aggregates(Rows& rows, std::map<std::string, Aggregate>& spreads) {
  auto& means = rows.aggregates["mean"];
  auto& deviations = rows.aggregates["stddev"];
  const auto& centres = rows.aggregates.contains("median") ? rows.aggregates["median"] : means;
  for (const auto& [name, value] : centres) {
    if (name == "real_time" && value <= 0) continue;
    rows.samples[name] = {value};
    if (!deviations.contains(name) || !means.contains(name) || means[name] <= 0) continue;
    spreads[name] = {rows.repetitions, std::abs(deviations[name] / means[name])};
  }
}

double middle(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

CaseResult case_from(Rows&& rows) {
  std::map<std::string, Aggregate> spreads;
  if (rows.samples.empty()) take_aggregates(rows, spreads);
  CaseResult result{.id = std::move(rows.name)};
  if (!rows.samples.contains("real_time")) {
    result.status = rows.failure == Status::ok ? Status::skipped : rows.failure;
    result.message =
        rows.failure == Status::ok ? "the file gives it no time above 0" : rows.message;
    return result;
  }
  if (rows.failure != Status::ok) result.warnings = {"a repetition is left out: " + rows.message};
  for (auto& [name, values] : rows.samples) {
    const auto aggregate = spreads.contains(name) ? std::optional(spreads[name]) : std::nullopt;
    const double value = middle(values);
    if (name == "real_time") {
      result.seconds = value;
      result.launches = {std::move(values)};
      result.aggregate = aggregate;
    } else {
      result.series.all.push_back({.metric = {MetricKind::counter, name},
                                   .value = value,
                                   .better = direction_of(name),
                                   .launches = std::move(values),
                                   .aggregate = aggregate});
    }
  }
  return result;
}

Origin origin_from(const JsonIn& context) {
  const auto text = [&](const char* name) -> std::string {
    if (!context.contains(name) || context[name].is_null()) return "";
    // Numbers are normalised, so that 2.0 equals 2.
    if (context[name].is_number()) return fmt::to_string(context[name].get<double>());
    return context[name].is_string() ? context[name].get<std::string>() : context[name].dump();
  };
  Origin origin{
      .date = text("date"),
      .environment = {.device = "cpu", .machine = text("machine"), .worker = imported_worker}};
  auto& environment = origin.environment;
  // The name ignores the host's name and clock, which vary between jobs on one kind of CI runner.
  if (environment.machine.empty())
    environment.machine = fmt::format("{}-cpus-{:.6}", text("num_cpus"), digest(text("caches")));
  for (const auto* name :
       {"mhz_per_cpu", "library_version", "library_build_type", "libtorch", "scale"}) {
    if (!text(name).empty()) environment.details[name] = text(name);
  }
  if (auto release = environment.details.extract("libtorch"))
    environment.libtorch = release.mapped();
  if (!text("host_name").empty())
    environment.details["host"] = digest(text("host_name")).substr(0, 6);
  for (const auto* name : {"git_sha", "git_hash", "git_commit", "commit"}) {
    if (!text(name).empty()) origin.commit = text(name);
  }
  return origin;
}

}  // namespace

std::string with_null_for_non_numbers(std::string text) {
  constexpr std::array<std::string_view, 8> words{"-Infinity", "Infinity", "-NaN", "NaN",
                                                  "-nan",      "nan",      "-inf", "inf"};
  std::string clean;
  std::size_t copied = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted && c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted || (c != '-' && c != 'I' && c != 'N' && c != 'n' && c != 'i')) continue;
    const auto rest = std::string_view(text).substr(i);
    const auto* word = std::ranges::find_if(words, [&](auto w) { return rest.starts_with(w); });
    if (word == words.end()) continue;
    clean.append(text, copied, i - copied).append("null");
    copied = i + word->size();
    i = copied - 1;
  }
  if (copied == 0) return text;
  return clean.append(text, copied);
}

Record record_from_gbench(const JsonIn& json) {
  const auto& list = json["benchmarks"];
  std::vector<Row> rows;
  const json_detail::Path top;
  json_detail::read(list, rows, {.parent = &top, .key = "benchmarks"});
  std::set<std::string> names;
  for (const auto& row : rows) {
    if (row.run_type.empty()) names.insert(row.name);
  }
  std::vector<Rows> cases;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    auto& row = rows[i];
    mark_old_aggregate(row, names);
    if (row.aggregate_name == "BigO" || row.aggregate_name == "RMS") continue;
    const auto& name = row.aggregate_name.empty() ? row.name : row.run_name;
    if (places.try_emplace(name, cases.size()).second) cases.push_back({.name = name});
    auto& of_case = cases[places[name]];
    if (row.error_occurred || row.skipped) {
      of_case.failure = row.skipped ? Status::skipped : Status::error;
      of_case.message = row.skipped ? row.skip_message : row.error_message;
    } else if (!row.aggregate_name.empty()) {
      of_case.aggregates[row.aggregate_name] = figures_in(list[i], row);
      of_case.repetitions = row.repetitions;
    } else if (!list[i].contains("real_time") || seconds_in(row) < 0) {
      throw InputError("benchmarks[{}] ({}) needs a real_time of 0 or more", i, row.name);
    } else if (seconds_in(row) > 0) {
      for (const auto& [figure, value] : figures_in(list[i], row))
        of_case.samples[figure].push_back(value);
    }
  }
  const auto origin = origin_from(json.value("context", JsonIn::object()));
  Record record{.date = origin.date, .environment = origin.environment, .origins = {{"", origin}}};
  for (auto& of_case : cases) record.cases.push_back(case_from(std::move(of_case)));
  return record;
}

}  // namespace trainbench::inline analysis
