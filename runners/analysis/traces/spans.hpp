// A set of moments, such as all those at which a device is busy.
#pragma once

#include <vector>

namespace trainbench::inline analysis {

struct Span {
  double start = 0;
  double end = 0;

  [[nodiscard]] double length() const { return end - start; }
};

class Spans {
 public:
  Spans() = default;
  explicit Spans(std::vector<Span> spans);  // They may be in any order, and may overlap.

  // The parts are sorted and disjoint.
  [[nodiscard]] const std::vector<Span>& parts() const { return parts_; }
  [[nodiscard]] Span hull() const;
  [[nodiscard]] double length() const { return sums_.back(); }
  [[nodiscard]] double length_in(Span span) const;
  [[nodiscard]] bool contains(double time) const;

  friend Spans operator|(const Spans& one, const Spans& other);
  friend Spans operator&(const Spans& one, const Spans& other);
  friend Spans operator-(const Spans& one, const Spans& other);

 private:
  [[nodiscard]] std::size_t parts_begun_by(double time) const;
  [[nodiscard]] double length_before(double time) const;

  std::vector<Span> parts_;
  std::vector<double> sums_{0};  // Entry i is the total length of the first i parts.
};

// Returns the union of the events that are `selected`.
Spans spans_of(const auto& events, const auto& selected) {
  std::vector<Span> spans;
  for (const auto& event : events) {
    if (selected(event)) spans.push_back({event.start, event.end});
  }
  return Spans(std::move(spans));
}

}  // namespace trainbench::inline analysis
