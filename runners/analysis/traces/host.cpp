// A loader, an optimizer and each node of a backward pass announce themselves in a trace. The
// forward pass does not: it begins with the first arithmetic, and lasts until another phase begins.
#include "runners/analysis/traces/host.hpp"

#include <algorithm>
#include <unordered_set>

#include <boost/algorithm/string/case_conv.hpp>

namespace trainbench::inline analysis {
namespace {

enum class Role {
  none,
  step,
  loader,
  update,
  zeroing,
  evaluation,
  compiler,
  backward,
  collective,
  arithmetic,
  operation
};

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
}

Role role_of(const std::string& name) {
  if (name.starts_with("ProfilerStep")) return Role::step;
  if (name == "data") return Role::loader;  // C++ suites mark "data" and "optimizer".
  if (name == "evaluation") return Role::evaluation;
  if (name.ends_with("(dynamo_timed)") && name.find("compile") != name.npos) return Role::compiler;
  if (name.starts_with("Optimizer.step#") || name == "optimizer") return Role::update;
  if (name.starts_with("Optimizer.zero_grad#")) return Role::zeroing;
  if (name.starts_with("gloo:") || name.starts_with("mpi:")) return Role::collective;
  if (name.starts_with("autograd::engine::") || name.starts_with("torch::autograd::"))
    return Role::backward;
  if (name.starts_with("triton_") || name.starts_with("Torch-Compiled Region"))
    return Role::arithmetic;
  if (name.find("::") != name.npos && !name.starts_with('[')) {
    return has_any(name,
                   {"conv1d", "conv2d", "conv3d", "convolution", "::linear", "::mm", "addmm", "bmm",
                    "matmul", "einsum", "embedding", "attention", "lstm", "gru", "rnn"})
               ? Role::arithmetic
               : Role::operation;
  }
  const auto stem = std::string_view(name).substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem.ends_with("Backward")) return Role::backward;
  // These match PyTorch's own range, Lightning's, and the names that people give theirs.
  return has_any(boost::to_lower_copy(name), {"enumerate(data", "dataloader_next", "data_load",
                                              "data load", "load_data", "get_batch", "next_batch"})
             ? Role::loader
             : Role::none;
}

bool operates(Role role) { return role == Role::arithmetic || role == Role::operation; }

// Joins each of `parts` to the next, unless one of `breaks` comes between them.
Spans bridged(const Spans& parts, std::vector<double> breaks) {
  std::ranges::sort(breaks);
  std::vector<Span> joined;
  for (const auto& part : parts.parts()) {
    const auto next =
        joined.empty() ? breaks.end() : std::ranges::lower_bound(breaks, joined.back().end);
    if (joined.empty() || (next != breaks.end() && *next <= part.start)) joined.push_back(part);
    joined.back().end = part.end;
  }
  return Spans(std::move(joined));
}

void add_starts(const std::vector<Span>& spans, std::vector<double>& starts) {
  for (const auto& span : spans) starts.push_back(span.start);
}

// Picks the thread that marks the steps, or else the one that is longest outside backward passes.
std::uint32_t training_thread(const Recording& recording, const std::vector<Role>& roles) {
  std::map<std::uint32_t, double> score;
  for (const auto& range : recording.ranges) {
    const auto role = roles[range.name];
    if (role == Role::step || role == Role::update) return range.place;
    const double length = range.end - range.start;
    score[range.place] += role == Role::backward ? -3 * length : operates(role) ? length : 0;
  }
  const auto best = std::ranges::max_element(score, {}, [](const auto& one) { return one.second; });
  return best == score.end() ? 0 : best->first;
}

// Trims each run of operators to start at its first arithmetic.
Spans from_first_arithmetic(const Spans& runs, const Spans& arithmetic) {
  std::vector<Span> passes;
  for (const auto& run : runs.parts()) {
    const auto first = std::ranges::upper_bound(arithmetic.parts(), run.start, {}, &Span::end);
    if (first != arithmetic.parts().end())
      passes.push_back({std::max(run.start, first->start), run.end});
  }
  return Spans(std::move(passes));
}

}  // namespace

Host::Host(const Recording& recording) {
  std::vector<Role> roles;
  std::ranges::transform(recording.names, std::back_inserter(roles), role_of);
  std::ranges::transform(roles, std::back_inserter(is_operator_), operates);
  const auto thread = training_thread(recording, roles);
  const auto anywhere = [&](Role role) {
    return spans_of(recording.ranges, [&](const Event& e) { return roles[e.name] == role; });
  };
  const auto on_thread = [&](Role role) {
    return spans_of(recording.ranges,
                    [&](const Event& e) { return e.place == thread && roles[e.name] == role; });
  };

  for (const auto& range : recording.ranges) {
    if (roles[range.name] == Role::step && range.place == thread)
      steps_.push_back({range.start, range.end});
    if (!is_operator(range)) continue;
    auto& outermost = operators_[range.place];
    if (outermost.empty() || range.start >= outermost.back().end) outermost.push_back(range);
  }
  const auto all = [](const Event&) { return true; };
  window_ = Spans(steps_);
  if (window_.length() == 0) {
    steps_.clear();
    window_ = Spans({(spans_of(recording.ranges, all) | spans_of(recording.work, all)).hull()});
  }
  communicating_ = anywhere(Role::collective);
  compiling_ = anywhere(Role::compiler);

  const auto loader = on_thread(Role::loader);
  const auto nodes = anywhere(Role::backward);
  const auto updates = on_thread(Role::update);
  const auto arithmetic = on_thread(Role::arithmetic);
  // An update with a closure, as in Lightning, holds the forward and backward passes too.
  const auto bare_updates =
      spans_of(updates.parts(), [&](const Span& span) { return nodes.length_in(span) == 0; });
  const auto zeroing = on_thread(Role::zeroing);
  const auto called =
      (arithmetic | on_thread(Role::operation)) - loader - nodes - bare_updates - zeroing;

  std::vector<double> breaks;
  for (const auto* spans : {&std::as_const(steps_), &loader.parts(), &bare_updates.parts()})
    add_starts(*spans, breaks);
  auto ends_backward = breaks;
  add_starts(called.parts(), ends_backward);
  const auto backward = bridged(nodes, std::move(ends_backward));
  add_starts(nodes.parts(), breaks);
  const auto forward =
      from_first_arithmetic(bridged(called, std::move(breaks)), arithmetic & called);

  auto left = window_;
  const auto claim = [&](const char* name, const Spans& spans) {
    left = left - phases_.emplace_back(name, spans & left).second;
  };
  claim("data", loader);
  claim("evaluation", on_thread(Role::evaluation));
  claim("backward", backward);
  claim("forward", forward - zeroing);
  claim("optimizer", updates | zeroing);
  claim("transfer", transfers(recording));
  claim("other", left);
}

Spans Host::transfers(const Recording& recording) const {
  std::unordered_set<std::int64_t> copies;
  for (const auto& work : recording.work) {
    if (work.activity == Activity::copy_in) copies.insert(work.correlation);
  }
  std::vector<Span> spans;
  for (const auto& call : recording.calls) {
    if (!copies.contains(call.correlation)) continue;
    const auto* around = operator_around(call);
    const auto& whole = around == nullptr ? call : *around;
    spans.push_back({whole.start, whole.end});
  }
  return Spans(std::move(spans));
}

std::string_view Host::phase_at(double time) const {
  for (const auto& [name, spans] : phases_) {
    if (spans.contains(time)) return name;
  }
  return "other";
}

const Event* Host::operator_around(const Event& call) const {
  const auto thread = operators_.find(call.place);
  if (thread == operators_.end()) return nullptr;
  const auto after = std::ranges::upper_bound(thread->second, call.start, {}, &Event::start);
  if (after == thread->second.begin() || std::prev(after)->end < call.start) return nullptr;
  return &*std::prev(after);
}

}  // namespace trainbench::inline analysis
