// The JSON names of what the searches add to a record. These are public: add, never rename.
#pragma once

#include "runners/model/record/searches.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline schema {

void fields(auto& field, Culprit& c) {
  field("commit", c.commit, Presence::required);
  field("subject", c.subject);
  field("parent", c.parent);
  field("untested", c.untested);
  field("id", c.id);
  field("metric", c.metric);
  field("ratio", c.ratio, Presence::always);
  field("low", c.low, Presence::always);
  field("high", c.high, Presence::always);
  field("cause", c.cause, Presence::always);
  field("location", c.location);
}

void fields(auto& field, Bisection& b) {
  field("good", b.good);
  field("bad", b.bad);
  field("commits", b.commits);
  field("probes", b.probes, Presence::always);
  field("headline", b.headline);
  field("notes", b.notes);
}

void fields(auto& field, Lever& l) {
  field("name", l.name, Presence::required);
  field("result", l.result, Presence::always);
  field("ratio", l.ratio, Presence::always);
  field("low", l.low, Presence::always);
  field("high", l.high, Presence::always);
  field("launches", l.launches);
  field("same_training", l.same_training, Presence::always);
  field("loss_difference", l.loss_difference);
  field("message", l.message);
  field("edit", l.edit, Presence::always);
  field("location", l.location);
  field("source", l.source);
}

void fields(auto& field, Combination& c) {
  field("levers", c.levers, Presence::always);
  field("ratio", c.ratio, Presence::always);
  field("low", c.low, Presence::always);
  field("high", c.high, Presence::always);
  field("launches", c.launches);
}

void fields(auto& field, UntriedLever& u) {
  field("name", u.name, Presence::required);
  field("reason", u.reason);
}

void fields(auto& field, Tuning& t) {
  field("untried", t.untried);
  field("notes", t.notes);
}

// The culprits, the levers and the best combination are top-level fields of the record.
void search_fields(auto& field, std::optional<Bisection>& bisection,
                   std::optional<Tuning>& tuning) {
  field("bisection", bisection);
  if (bisection) field("culprits", bisection->culprits, Presence::always);
  field("tuning", tuning);
  if (!tuning) return;
  field("levers", tuning->levers, Presence::always);
  field("best", tuning->best, Presence::always);
}

}  // namespace trainbench::inline schema
