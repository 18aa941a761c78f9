#include "runners/analysis/traces/spans.hpp"

#include <algorithm>

namespace trainbench::inline analysis {

Spans::Spans(std::vector<Span> spans) {
  if (!std::ranges::is_sorted(spans, {}, &Span::start)) std::ranges::sort(spans, {}, &Span::start);
  for (const auto& span : spans) {
    if (span.length() <= 0) continue;
    if (parts_.empty() || span.start > parts_.back().end) parts_.push_back(span);
    parts_.back().end = std::max(parts_.back().end, span.end);
  }
  for (const auto& part : parts_) sums_.push_back(sums_.back() + part.length());
}

Span Spans::hull() const {
  return parts_.empty() ? Span{} : Span{parts_.front().start, parts_.back().end};
}

std::size_t Spans::parts_begun_by(double time) const {
  return std::ranges::upper_bound(parts_, time, {}, &Span::start) - parts_.begin();
}

double Spans::length_before(double time) const {
  const auto begun = parts_begun_by(time);
  return begun == 0 ? 0 : sums_[begun] - std::max(0.0, parts_[begun - 1].end - time);
}

double Spans::length_in(Span span) const {
  return std::max(0.0, length_before(span.end) - length_before(span.start));
}

bool Spans::contains(double time) const {
  const auto begun = parts_begun_by(time);
  return begun > 0 && time < parts_[begun - 1].end;
}

Spans operator|(const Spans& one, const Spans& other) {
  std::vector<Span> both(one.parts_.size() + other.parts_.size());
  std::ranges::merge(one.parts_, other.parts_, both.begin(), {}, &Span::start, &Span::start);
  return Spans(std::move(both));
}

Spans operator&(const Spans& one, const Spans& other) { return one - (one - other); }

Spans operator-(const Spans& one, const Spans& other) {
  std::vector<Span> left;
  auto hole = other.parts_.begin();
  for (auto part : one.parts_) {
    for (; hole != other.parts_.end() && hole->start < part.end; ++hole) {
      if (hole->start > part.start) left.push_back({part.start, hole->start});
      part.start = std::max(part.start, hole->end);
      if (hole->end > part.end) break;  // It may cut into the next part too.
    }
    if (part.length() > 0) left.push_back(part);
  }
  return Spans(std::move(left));
}

}  // namespace trainbench::inline analysis
