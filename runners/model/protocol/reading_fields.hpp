// The JSON names that the protocol and the record share. They are public: add, never rename.
#pragma once

#include "runners/model/protocol/catalogue.hpp"
#include "runners/model/protocol/evidence_fields.hpp"
#include "runners/model/protocol/job.hpp"
#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/training.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline schema {

void fields(auto& field, Work& w) {
  field("ops", w.ops, Presence::required);
  field("flops", w.flops, Presence::required);
  field("host_reads", w.host_reads, Presence::required);
  field("allocated_bytes", w.allocated_bytes, Presence::always);
  field("peak_bytes", w.peak_bytes, Presence::always);
  field("fused_flops", w.fused_flops);
}

void fields(auto& field, IdleTime& i) {
  field("cause", i.cause, Presence::required);
  field("seconds", i.seconds, Presence::required);
  field("phase", i.phase);
  field("during", i.during);
}

void fields(auto& field, Peaks& p) {
  field("half", p.half);
  field("tf32", p.tf32);
  field("float32", p.float32);
  field("bytes_per_second", p.bytes_per_second);
}

void fields(auto& field, DeviceOperator& o) {
  field("phase", o.phase, Presence::required);
  field("name", o.name, Presence::required);
  field("class", o.kind);
  field("shapes", o.shapes);
  field("type", o.type);
  field("layout", o.layout);
  field("odd_width", o.odd_width);
  field("in_math_attention", o.in_math_attention);
  field("kernel", o.kernel);
  field("calls", o.calls);
  field("seconds", o.seconds);
  field("flops", o.flops);
  field("bytes", o.bytes);
  field("floor_seconds", o.floor_seconds);
  field("layout_seconds", o.layout_seconds);
  field("fusable_seconds", o.fusable_seconds);
}

void fields(auto& field, Kernel& k) {
  field("name", k.name, Presence::required);
  field("phase", k.phase);
  field("launched_by", k.launched_by);
  field("calls", k.calls, Presence::required);
  field("seconds", k.seconds, Presence::required);
}

void fields(auto& field, Strip& s) {
  field("lane", s.lane, Presence::required);
  field("name", s.name, Presence::required);
  field("percent", s.percent, Presence::required);
}

void fields(auto& field, Traced& t) {
  field("steps", t.steps, Presence::always);
  field("ends_with_empty_step", t.ends_with_empty_step);
  field("seconds", t.seconds, Presence::required);
  field("profiler_seconds", t.profiler_seconds);
  field("communication_seconds", t.communication_seconds);
  field("phases", t.phases);
  field("drawn_seconds", t.drawn_seconds);
  field("strips", t.strips);
}

void fields(auto& field, DeviceWork& w) {
  field("bytes_to_device", w.bytes_to_device, Presence::always);
  field("bytes_to_host", w.bytes_to_host, Presence::always);
  field("kernel_seconds", w.kernel_seconds);
  field("kernel_launches", w.kernel_launches);
  field("synchronisations", w.synchronisations);
  field("waits_most_in", w.waits_most_in);
  field("name", w.name);
  field("busy_share", w.busy_share);
  field("overlap_share", w.overlap_share);
  field("seconds", w.seconds);
  field("copy_seconds", w.copy_seconds);
  field("exposed_seconds", w.exposed_seconds);
  field("busy_seconds", w.busy_seconds);
  field("pageable_seconds", w.pageable_seconds);
  field("peaks", w.peaks);
  field("operators", w.operators);
  field("idle", w.idle);
  field("phases", w.phases);
  field("kernels", w.kernels);
}

void fields(auto& field, Operator& o) {
  field("phase", o.phase, Presence::required);
  field("name", o.name, Presence::required);
  field("shapes", o.shapes);
  field("strides", o.strides);
  field("output", o.output);
  field("grad", o.grad);
  field("fixed", o.fixed);
  field("location", o.location);
  field("calls", o.calls, Presence::required);
  field("longest_run", o.longest_run);
  field("seconds", o.seconds);
  field("copy_seconds", o.copy_seconds);
  field("flops", o.flops);
  field("bytes", o.bytes);
  field("host_reads", o.host_reads);
  field("type", o.type);
  field("module", o.module);
  field("layer", o.layer);
  field("waste", o.waste);
}

void fields(auto& field, PhaseTime& p) {
  field("name", p.name, Presence::required);
  field("seconds", p.seconds, Presence::required);
  field("location", p.location);
}

void fields(auto& field, FunctionTime& f) {
  field("phase", f.phase, Presence::required);
  field("name", f.name, Presence::required);
  field("location", f.location);
  field("seconds", f.seconds, Presence::required);
}

void fields(auto& field, SlowStep& s) {
  field("step", s.step, Presence::required);
  field("seconds", s.seconds, Presence::required);
}

void fields(auto& field, Coverage& c) {
  field("first", c.first, Presence::required);
  field("last", c.last, Presence::required);
  field("ended", c.ended);
  field("mean_seconds", c.mean_seconds);
  field("median_seconds", c.median_seconds);
  field("slowest", c.slowest);
  field("percentiles", c.percentiles);
}

void fields(auto& field, Segment& s) {
  field("kind", s.kind, Presence::required);
  field("count", s.count, Presence::required);
  field("seconds", s.seconds, Presence::required);
  field("launches", s.launches);
}

void fields(auto& field, JobLine& l) {
  field("segment", l.segment, Presence::required);
  field("location", l.location, Presence::required);
  field("source", l.source);
  field("callers", l.callers);
  field("seconds", l.seconds);
  field("bytes", l.bytes);
}

void fields(auto& field, Timeline& t) {
  field("names", t.names);
  field("name", t.name);
  field("start", t.start);
  field("duration", t.duration);
  field("dropped", t.dropped);
}

void fields(auto& field, Rank& r) {
  field("rank", r.rank, Presence::required);
  field("seconds", r.seconds, Presence::required);
  field("communication_seconds", r.communication_seconds);
  field("busy_share", r.busy_share);
  field("overlap_share", r.overlap_share);
  field("phases", r.phases);
  field("flops", r.flops);
}

void fields(auto& field, Undisturbed& u) {
  field("seconds", u.seconds, Presence::required);
  field("coverage", u.coverage, Presence::required);
  field("samples", u.samples);
  field("phases", u.phases);
  field("lines", u.lines);
  field("library_lines", u.library_lines);
  field("growing", u.growing);
  field("resident_bytes_a_step", u.resident_bytes_a_step);
  field("written_bytes", u.written_bytes);
  field("writing_steps", u.writing_steps);
  field("collecting_location", u.collecting_location);
  field("cores", u.cores);
  field("compilations", u.compilations);
  field("other_thread", u.other_thread);
  field("trials", u.trials);
}

void fields(auto& field, Profile& p) {
  field("seconds", p.seconds);
  field("phases", p.phases);
  field("operators", p.operators);
  field("batches", p.batches);
  field("functions", p.functions);
  field("collecting_seconds", p.collecting_seconds);
  field("resized", p.resized);
  field("coverage", p.coverage);
  field("matmul_flops_per_second", p.matmul_flops_per_second);
  field("device", p.device);
  field("timeline", p.timeline);
  field("traced", p.traced);
  field("threads", p.threads);
  field("modules", p.modules);
  field("needs", p.waste);
  field("undisturbed", p.undisturbed);
  field("sources", p.sources);
  field("counts_only", p.counts_only);
  field("rank", p.rank);
}

void fields(auto& field, Weight& w) {
  field("name", w.name, Presence::required);
  field("size", w.size, Presence::required);
  field("learns", w.learns, Presence::always);
  field("norms", w.norms);
}

void fields(auto& field, TrainingTrace& t) {
  field("losses", t.losses);
  field("weighed_after", t.weighed_after);
  field("weights", t.weights);
  field("rounding", t.rounding);
  field("weight_rounding", t.weight_rounding);
  field("chance", t.rng_digest);
}

void fields(auto& field, Perturbation& n) {
  field("rounding", n.rounding, Presence::always);
  field("seed", n.seed, Presence::always);
  field("steps", n.steps);
}

void fields(auto& field, Environment& e) {
  field("device", e.device, Presence::required);
  field("machine", e.machine, Presence::always);
  field("worker", e.worker);
  field("libtorch", e.libtorch, Presence::always);
  field("threads", e.threads, Presence::always);
  field.others(e.details);
}

void fields(auto& field, CaseKey& k) {
  field("suite", k.suite, Presence::always);
  field("scale", k.scale, Presence::always);
  field("axes", k.axes, Presence::always);
}

void fields(auto& field, CheckResult& c) {
  field("name", c.name, Presence::required);
  field("passed", c.passed, Presence::required);
  field("expected_to_fail", c.expected_to_fail);
  field("detail", c.detail);
}

void fields(auto& field, Counter& c) {
  field("name", c.name, Presence::required);
  field("value", c.value, Presence::required);
  field("better", c.better);
  field("threshold", c.threshold);
}

void fields(auto& field, DeviceMemory& m) {
  field("peak_allocated_bytes", m.peak_allocated_bytes, Presence::always);
  field("peak_reserved_bytes", m.peak_reserved_bytes, Presence::always);
}

void fields(auto& field, Reported& r) {
  field("ratio", r.ratio);
  field("text", r.text, Presence::required);
}

}  // namespace trainbench::inline schema
