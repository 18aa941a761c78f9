// The JSON names of the record's fields. These are a public format: add, never rename.
#pragma once

#include "runners/model/protocol/reading_fields.hpp"
#include "runners/model/record/record.hpp"
#include "runners/model/record/search_fields.hpp"

namespace trainbench::inline schema {

// Throws InputError for JSON that is not a sound record.
Record record_from(const JsonIn& json);

void fields(auto& field, Origin& o) {
  field("date", o.date);
  field("environment", o.environment, Presence::required);
  field("command", o.command);
  field("kept", o.worker_cache_key);
  field("commit", o.commit);
  field("dirty", o.dirty);
  field("job", o.job);
  field("files", o.files);
  field("modules", o.modules);
  field("packages", o.packages);
  field("inputs", o.inputs);
}

void fields(auto& field, StepRange& r) {
  field("first", r.first, Presence::required);
  field("steps", r.steps, Presence::required);
}

void fields(auto& field, GpuState& g) {
  field("clock_mhz", g.clock_mhz);
  field("watts", g.watts);
  field("readings", g.readings);
  field("throttled_readings", g.throttled_readings, Presence::always);
  field("throttling", g.throttling);
  field("other_processes", g.other_processes, Presence::always);
}

void fields(auto& field, Aggregate& a) {
  field("repetitions", a.repetitions, Presence::required);
  field("deviation", a.deviation, Presence::required);
}

void fields(auto& field, Series& s) {
  field("name", s.metric.name, Presence::required);
  field("value", s.value, Presence::required);
  field("better", s.better);
  field("threshold", s.threshold);
  field("launches", s.launches);
  field("curve", s.curve);
  field("aggregate", s.aggregate);
}

template <typename Field>
void job_fields(Field& field, Measurement& side) {
  auto& job = side.job;
  field("segments", job.segments);
  if constexpr (!Field::reads) {
    const auto whole = has_ended(side) ? std::optional(job.seconds()) : std::nullopt;
    if (!job.segments.empty()) field("job_seconds", whole, Presence::always);
  }
  field("followed", job.followed);
  field("unreached", job.unreached);
  field("job_share", job.share);
  field("inputs", job.inputs);
  field("loader_starts", job.loader_starts);
  field("resident_curve", job.memory);
  field("job_lines", job.lines);
}

// Counters are a list, and each measured metric has keys of its own.
template <typename Field>
void series_fields(Field& field, SeriesSet& set) {
  auto counters = set.counters();
  field("counters", counters);
  if (Field::reads) set.all = std::move(counters);
  for (const auto& spec : metrics::measured) {
    if (Metric(spec) == metrics::job) continue;  // It is worked out from the segments.
    const auto* held = set.find(spec);
    auto value = held == nullptr ? std::nullopt : std::optional(held->value);
    auto launches = held == nullptr ? std::vector<double>{} : held->launches;
    field(spec.name, value);
    if (spec.launches_key != nullptr) field(spec.launches_key, launches);
    if (!Field::reads || (!value && launches.empty())) continue;
    set[spec].value = value ? *value : launches.back();
    set[spec].launches = std::move(launches);
  }
}

// The base's samples are "replay", and the rest of it is "old". Its profile has done its job
// once the causes are named, and would double the file.
template <typename Field>
void base_side_fields(Field& field, std::optional<Measurement>& base) {
  Launches replay;
  std::optional<Measurement> rest;
  if (!Field::reads && base) {
    rest = base;
    replay.swap(rest->launches);
    rest->profile.reset();
    rest->training.reset();
    rest->job.lines.clear();
    if (rest->key.suite.empty()) rest.reset();
  }
  field("replay", replay);
  field("old", rest);
  if (Field::reads && (rest || !replay.empty())) {
    base = std::move(rest).value_or(Measurement{});
    base->launches = std::move(replay);
  }
}

template <std::derived_from<Measurement> Side>
void fields(auto& field, Side& c) {
  constexpr bool is_case = std::is_same_v<Side, CaseResult>;
  if constexpr (is_case) field("id", c.id, Presence::required);
  field("status", c.status, Presence::required);
  field("message", c.message);
  if constexpr (is_case) field("label", c.label);
  field("declared", c.status_expected);
  if constexpr (is_case) field("custom", c.custom);
  field("time_gated", c.time_gated, Presence::optional, true);
  field("key", c.key);
  field("conditions", c.conditions);
  field("origin", c.origin);
  field("seconds", c.seconds, Presence::always);
  field("low", c.low);
  field("high", c.high);
  series_fields(field, c.series);
  field("samples", c.samples);
  field("tokens", c.tokens);
  field("window", c.steps_per_turn);
  field("job_steps", c.job_steps);
  field("images", c.images);
  field("parameters", c.parameters, Presence::always);
  field("launches", c.launches, is_case ? Presence::always : Presence::optional);
  if constexpr (is_case) base_side_fields(field, c.base);
  field("windows", c.turn_seconds);
  field("turn_steps", c.turn_steps);
  field("whole_launches", c.ran_sequentially);
  field("seal", c.checksum);
  field("coverage", c.coverage);
  job_fields(field, c);
  field("aggregate", c.aggregate);
  field("ranks", c.ranks);
  field("step", c.step);
  field("step_name", c.step_name);
  field("work", c.work, Presence::always);
  field("counted", c.counted);
  field("uncounted", c.uncounted);
  field("omitted", c.omitted);
  field("recounts", c.recounts);
  field("device_memory", c.device_memory);
  field("gpu", c.gpu);
  field("checks", c.checks);
  field("warnings", c.warnings);
  field("profile", c.profile);
  field("learnt", c.training);
  if constexpr (is_case) field("figures", c.advisory_verdicts);
}

void fields(auto& field, Contrast& c) {
  field("case", c.subject, Presence::required);
  field("reference", c.reference, Presence::required);
  field("ratio", c.ratio, Presence::always);
  field("low", c.low, Presence::always);
  field("high", c.high, Presence::always);
  field("reported", c.reported);
}

template <typename Field>
void fields(Field& field, Verdict& v) {
  field("id", v.id, Presence::required);
  field("metric", v.metric.name, Presence::required);
  field("verdict", v.decision, Presence::required);
  auto implied = usual_kind(v.metric.name);
  if (implied == MetricKind::time &&
      (v.decision == Decision::added || v.decision == Decision::missing)) {
    implied = MetricKind::presence;
  }
  if (Field::reads) v.metric.kind = implied;
  field("kind", v.metric.kind, Presence::optional, implied);
  field("evidence", v.evidence, Presence::always);
  field("ratio", v.ratio, Presence::always);
  field("low", v.low, Presence::always);
  field("high", v.high, Presence::always);
  field("before", v.before);
  field("after", v.after);
  field("resolution", v.resolution);
  field("open", v.not_compared);
  field("alarming", v.alarming);
  field("muted", v.muted);
  field("accepted", v.accepted);
  field("explained_by", v.explained_by);
  field("note", v.note);
  field("cause", v.cause);
  field("location", v.location);
  field("reference_commit", v.reference_commit);
  field("reproduce", v.reproduce);
}

void fields(auto& field, Finding& f) {
  field("id", f.id, Presence::required);
  field("kind", f.kind, Presence::required);
  field("message", f.message, Presence::required);
  field("share", f.share, Presence::always);
  field("stake", f.stake);
  field("remedy", f.remedy);
  field("lever", f.lever);
  field("location", f.location);
  field("rank", f.rank);
  field("source", f.source);
}

void fields(auto& field, SuiteHeading& s) {
  field("name", s.name, Presence::required);
  field("question", s.question);
  field("scale", s.scale);
  field("timed", s.timed);
  field("note", s.note);
}

void fields(auto& field, RunPlan& r) {
  field("arguments", r.arguments);
  field("shard_arguments", r.shard_arguments);
  field("jobs", r.jobs);
  field("selection", r.selection);
  field("shard", r.shard, Presence::always);
  field("shards", r.shards, Presence::always);
  field("against", r.against);
  field("against_live_code", r.against_live_code);
  field("base_commit", r.base_commit);
  field("same_code", r.same_code);
  field("baseline_date", r.baseline_date);
  field("threshold", r.threshold);
  field("drift", r.drift);
  field("reference", r.reference);
  field("require", r.require);
  field("strict", r.strict);
  field("baselined", r.baselined);
  field("gaps", r.gaps);
  field("sources", r.sources);
}

void fields(auto& field, Outcome& o) {
  field("exit", o.exit, Presence::required);
  field("headline", o.headline, Presence::required);
  field("problems", o.problems);
}

void fields(auto& field, Acceptance& a) {
  field("date", a.date);
  field("reason", a.reason);
  field("cases", a.cases);
}

struct TrainingEntry : TrainingVerdict {
  std::string id;
};

void fields(auto& field, TrainingEntry& t) {
  field("id", t.id, Presence::required);
  field("same", t.same, Presence::always);
  field("message", t.message, Presence::always);
  field("reference_losses", t.reference_losses);
  field("loss_rises", t.loss_rises);
}

// In memory each case holds its training verdict, but the file lists them all under "training".
template <typename Field>
void training_fields(Field& field, std::vector<CaseResult>& cases) {
  std::vector<TrainingEntry> entries;
  for (const auto& result : cases) {
    if (result.training_verdict) entries.push_back({*result.training_verdict, result.id});
  }
  field("training", entries);
  if constexpr (Field::reads) {
    std::map<std::string_view, const TrainingVerdict*> by_id;
    for (const auto& entry : entries) by_id[entry.id] = &entry;
    for (auto& result : cases) {
      if (by_id.contains(result.id)) result.training_verdict = *by_id[result.id];
    }
  }
}

void fields(auto& field, Record& r) {
  field("format", r.format, Presence::required);
  field("date", r.date);
  field("complete", r.complete, Presence::always);
  field("wall_seconds", r.wall_seconds);
  field("step_seconds", r.step_seconds);
  field("outcome", r.outcome);
  field("environment", r.environment, Presence::required);
  field("run", r.run);
  field("origins", r.origins);
  field("suites", r.suites);
  field("cases", r.cases, Presence::required);
  field("pending", r.pending);
  field("contrasts", r.contrasts, Presence::always);
  field("verdicts", r.verdicts, Presence::always);
  training_fields(field, r.cases);
  field("findings", r.findings, Presence::always);
  field("notes", r.notes);
  field("accepted", r.accepted);
  search_fields(field, r.bisection, r.tuning);
}

}  // namespace trainbench::inline schema
