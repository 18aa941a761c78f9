#include "runners/model/protocol/protocol.hpp"

#include "runners/model/protocol/reading_fields.hpp"

namespace trainbench::inline schema {

void fields(auto& field, AxisSpec& a) {
  field("name", a.name, Presence::required);
  field("choices", a.choices);
  field("labels", a.labels);
  field("process_wide", a.process_wide);
  field("verbatim", a.verbatim);
}

void fields(auto& field, ScaleSpec& s) {
  field("values", s.values);
  field("omit", s.omit);
  field("sizes", s.sizes);
  field("note", s.note);
  field("effort", s.effort);
  field("launches", s.launches);
  field("window_seconds", s.window_seconds);
  field("launch_seconds", s.launch_seconds);
  field("time_gated", s.time_gated, Presence::optional, true);
}

void fields(auto& field, ContrastSpec& c) {
  field("case", c.subject);
  field("reference", c.reference);
  field("sweep", c.sweep);
  field("reported", c.reported);
  field("reported_for", c.reported_for);
}

void fields(auto& field, SuiteSpec& s) {
  field("name", s.name, Presence::required);
  field("question", s.question);
  field("version", s.version, Presence::always);
  field("timed", s.timed);
  field("uses_data", s.uses_data);
  field("may_run_out_of_memory", s.may_run_out_of_memory);
  field("axes", s.axes, Presence::always);
  field("scales", s.scales, Presence::required);
  field("contrasts", s.contrasts);
  field("sampling", s.sampling);
}

void fields(auto& field, Setup& s) {
  field("device", s.device, Presence::always);
  field("threads", s.threads, Presence::always);
  field("data", s.data, Presence::always);
}

void fields(auto& field, Request& r) {
  field("op", r.op, Presence::required);
  field("setup", r.setup);
  field("key", r.key);
  field("steps", r.steps);
  field("nudge", r.perturbation);
  field("first", r.first);
  field("counts_only", r.counts_only);
}

void fields(auto& field, Suggestion& o) {
  field("name", o.name, Presence::required);
  field("unfit", o.why_inapplicable);
  field("edit", o.edit);
  field("location", o.location);
  field("source", o.source);
  field("findings", o.findings);
  field("phases", o.phases);
  field("saving", o.saving);
  field("changes_numerics", o.changes_numerics);
  field("acts_late", o.acts_late);
  field("variables", o.env);
}

void fields(auto& field, Handshake& g) {
  field("protocol", g.protocol, Presence::required);
  field("environment", g.environment, Presence::required);
  field("program", g.program);
  field("files", g.files);
  field("interpreter", g.interpreter);
  field("gpu_uuid", g.gpu_uuid);
  field("suites", g.suites, Presence::required);
  field("pausable", g.pausable, Presence::optional, true);
  field("fits_twice", g.fits_twice, Presence::optional, true);
  field("spent", g.used_for_detection);
  field("traces", g.traces);
  field("step", g.step);
  field("step_name", g.step_name);
  field("levers", g.levers);
}

void fields(auto& field, DataSummary& d) {
  field("description", d.description, Presence::required);
  field("fingerprint", d.fingerprint, Presence::required);
}

void fields(auto& field, Prepared& p) {
  field("setup_seconds", p.setup_seconds);
  field("first_step_seconds", p.first_step_seconds);
  field("period", p.period, Presence::always);
  field("min_steps", p.min_steps, Presence::always);
  field("windows", p.windows);
  field("images", p.images);
  field("parameters", p.parameters);
  field("note", p.note);
  field("queue_steps", p.queue_steps);
  field("device_fill", p.device_fill);
  field("compile_seconds", p.compile_seconds);
}

void fields(auto& field, JobProgress& j) {
  field("segments", j.segments);
  field("started", j.started);
  field("resident_bytes", j.resident_bytes);
  field("peak_bytes", j.peak_bytes);
  field("peak_device_bytes", j.peak_device_bytes);
  field("inputs", j.inputs);
  field("loader_starts", j.loader_starts);
  field("lines", j.lines);
  field("unreached", j.unreached);
  field("share", j.share);
}

void fields(auto& field, Sample& s) {
  field("seconds", s.seconds, Presence::required);
  field("device_seconds", s.device_seconds);
  field("device_memory", s.device_memory);
  field("counters", s.counters);
  field("warnings", s.warnings);
  field("coverage", s.coverage);
  field("job", s.job);
}

void fields(auto& field, Reply& r) {
  field("status", r.status, Presence::required);
  field("message", r.message);
  field("greeting", r.handshake);
  field("data", r.data);
  field("checks", r.checks);
  field("work", r.work);
  field("uncounted", r.uncounted);
  field("profile", r.profile);
  field("training", r.training);
  field("samples", r.samples);
  field("tokens", r.tokens);
  field("prepared", r.prepared);
  field("sample", r.sample);
  field("trace", r.trace);
  field("loaded", r.loaded);
  field("delegate", r.delegate);
  field("ranks", r.ranks);
}

namespace {

// Names become file names and parts of case ids.
void check_name(const std::string& name) {
  const auto plain = [](unsigned char c) { return c > ' ' && c != '/' && c != '=' && c != ','; };
  if (name.empty() || name.starts_with('.') || !std::ranges::all_of(name, plain)) {
    throw InputError(
        "a name must not be empty, start with '.' or hold spaces, '/', '=' or ','; "
        "got '{}'",
        name);
  }
}

void check_handshake(const Handshake& handshake) {
  if (handshake.protocol != protocol_version) {
    throw InputError("this bench speaks protocol {} and the worker speaks {}", protocol_version,
                     handshake.protocol);
  }
  std::set<std::string> suites;
  for (const auto& suite : handshake.suites) {
    check_name(suite.name);
    if (!suites.insert(suite.name).second) throw InputError("two suites are named {}", suite.name);
    for (const auto& [name, scale] : suite.scales) {
      check_name(name);
      if (scale.launches < 0) throw InputError("a scale needs at least 1 launch");
    }
    for (const auto& axis : suite.axes) {
      check_name(axis.name);
      if (!axis.verbatim) std::ranges::for_each(axis.choices, check_name);
    }
  }
}

}  // namespace

std::string encode(const Request& request) { return one_line(as_json(request)) + '\n'; }
std::string encode(const Reply& reply) { return one_line(as_json(reply)) + '\n'; }
Request decode_request(std::string_view line) { return json_as<Request>(parse_json(line)); }

Reply decode_reply(std::string_view line, Op op) {
  auto reply = json_as<Reply>(parse_json(line));
  const bool about_a_case = op != Op::open && op != Op::data;
  if (reply.status != Status::ok || (about_a_case && !reply.delegate.empty())) return reply;
  const auto need = [&](Op asked, bool present, std::string_view what) {
    if (op == asked && !present) throw InputError("the reply to '{}' needs {}", op, what);
  };
  const auto& prepared = reply.prepared;
  need(Op::open, reply.handshake.has_value(), "a greeting");
  need(Op::data, reply.data.has_value(), "data");
  need(Op::prepare, prepared && prepared->period >= 1 && prepared->min_steps >= 1,
       "prepared, with a period and min_steps of 1 or more");
  need(Op::sample, reply.sample && reply.sample->seconds > 0, "a sample with seconds above 0");
  const auto work = reply.work.value_or(Work{});
  need(Op::profile, std::min({work.ops, work.flops, work.host_reads, work.peak_bytes}) >= 0,
       "counts of 0 or more");
  const auto sound = [](const std::optional<Coverage>& coverage) {
    return !coverage || (coverage->steps() >= 1 && coverage->mean_seconds > 0);
  };
  need(op,
       sound(reply.sample.value_or(Sample{}).coverage) &&
           (!reply.profile || sound(reply.profile->coverage)),
       "a coverage of 1 step or more, with mean_seconds above 0");
  if (reply.handshake) check_handshake(*reply.handshake);
  return reply;
}

std::string catalogue_text(const std::vector<SuiteSpec>& suites) {
  return indented(as_json(std::map<std::string, std::vector<SuiteSpec>>{{"suites", suites}}));
}

}  // namespace trainbench::inline schema
