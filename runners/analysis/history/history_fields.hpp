// The JSON names of a history's fields. These are a public format: add, never rename.
#pragma once

#include "runners/analysis/history/history.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline analysis {

void fields(auto& field, PastRun& r) {
  field("file", r.file, Presence::always);
  field("date", r.date, Presence::always);
  field("commit", r.commit, Presence::always);
  field("machine", r.machine, Presence::always);
}

void fields(auto& field, MetricHistory& m) {
  field("metric", m.metric, Presence::always);
  field("words", m.words, Presence::always);
  field("values", m.values, Presence::always);
}

void fields(auto& field, CaseHistory& s) {
  field("id", s.id, Presence::always);
  field("seconds", s.seconds, Presence::always);
  field("metrics", s.metrics);
}

void fields(auto& field, Change& c) {
  field("id", c.id, Presence::always);
  field("index", c.index, Presence::always);
  field("ratio", c.ratio, Presence::always);
  field("kind", c.kind, Presence::always);
  field("commits", c.commits, Presence::always);
  field("environment", c.environment, Presence::always);
}

void fields(auto& field, History& h) {
  field("format", h.format, Presence::always);
  field("changes", h.changes, Presence::always);
  field("runs", h.runs, Presence::always);
  field("series", h.series, Presence::always);
}

}  // namespace trainbench::inline analysis
