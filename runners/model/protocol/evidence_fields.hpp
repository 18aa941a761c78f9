// The JSON names of a script's evidence. They are public: add, never rename.
#pragma once

#include "runners/model/protocol/evidence.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline schema {

void fields(auto& field, Waste& w) {
  field("unused", w.unused);
  field("discarded", w.discarded);
  field("repeated", w.repeated);
  field("retraced", w.retraced);
  field("needless", w.needless);
  field("denormal", w.denormal);
  field("looped", w.looped);
  field("grown", w.grown);
}

void fields(auto& field, ModuleTime& m) {
  field("name", m.name, Presence::required);
  field("phase", m.phase, Presence::required);
  field("calls", m.calls);
  field("seconds", m.seconds);
  field("class", m.type);
}

void fields(auto& field, Growth& g) {
  field("phase", g.phase);
  field("name", g.name, Presence::required);
  field("location", g.location);
  field("figure", g.figure, Presence::required);
  field("first", g.first);
  field("last", g.last);
  field("a_step", g.a_step);
}

void fields(auto& field, KeptMemory& k) {
  field("tensor_bytes_a_step", k.tensor_bytes_a_step);
  field("keeps_graph", k.keeps_graph);
  field("location", k.location);
  field("holder", k.holder);
}

void fields(auto& field, Padding& p) {
  field("length", p.length);
  field("share", p.share);
  field("beyond_longest", p.beyond_longest);
  field("location", p.location);
}

void fields(auto& field, SomeWeights& w) {
  field("name", w.name, Presence::required);
  field("values", w.values);
}

void fields(auto& field, TypeRate& p) {
  field("type", p.type, Presence::required);
  field("rate", p.rate, Presence::required);
}

void fields(auto& field, WasteReport& n) {
  field("growth", n.growth);
  field("memory", n.memory);
  field("padding", n.padding);
  field("unheld", n.unheld);
  field("cleared", n.cleared);
  field("precision", n.precision);
  field("repeats_within_a_step", n.repeats_within_a_step);
}

void fields(auto& field, LineTime& l) {
  field("phase", l.phase, Presence::required);
  field("location", l.location);
  field("function", l.function);
  field("block", l.block);
  field("calls", l.calls);
  field("layer", l.layer);
  field("model", l.model);
  field("seconds", l.seconds, Presence::required);
  field("waiting_seconds", l.waiting_seconds);
}

void fields(auto& field, GrowingBlock& g) {
  field("block", g.block, Presence::required);
  field("first", g.first);
  field("last", g.last);
}

void fields(auto& field, Compilations& c) {
  field("count", c.count, Presence::required);
  field("guard", c.guard);
  field("function", c.function);
  field("compiler", c.compiler);
}

void fields(auto& field, Trial& t) {
  field("name", t.name, Presence::required);
  field("ratio", t.ratio);
}

void fields(auto& field, OtherThread& t) {
  field("share", t.share, Presence::required);
  field("location", t.location);
}

}  // namespace trainbench::inline schema
