// The parameters of a suite: axes, which make cases, and sizes, which a scale fixes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runners/model/protocol/catalogue.hpp"

namespace trainbench {

inline constexpr std::array scale_names{"smoke", "quick", "nightly", "full"};

template <typename T>
struct PerScale {
  T smoke{};
  T quick{};
  T nightly{};
  T full{};

  const T& operator[](std::string_view scale) const {
    return scale == "smoke"     ? smoke
           : scale == "quick"   ? quick
           : scale == "nightly" ? nightly
                                : full;
  }
};

// Values of some axes, as in `impl["loop"] & groups[32]`. The empty pattern fits every case.
struct Pattern {
  Settings values;
};
Pattern operator&(Pattern left, const Pattern& right);

// `impl["loop"] / impl["native"]` divides each case that fits the left by its counterpart on the
// right.
struct Ratio {
  ContrastSpec spec;

  // Attaches a published result: text that names its hardware, its ratio if it gave both times, and
  // the cases to which it applies.
  [[nodiscard]] Ratio reported(std::string text, std::optional<double> ratio = std::nullopt,
                               const Pattern& where = {}) const;
};
Ratio operator/(const Pattern& subject, const Pattern& reference);

struct AxisDefinition {
  AxisSpec spec;
  PerScale<std::vector<std::string>> values;  // A scale with no values takes every choice.
};

// An axis of positive whole numbers. The command line may ask for ones that no scale lists.
struct Axis : AxisDefinition {
  Axis(std::string name, const PerScale<std::vector<int>>& numbers);

  Pattern operator[](int number) const;
  // Compares each case with the one that has the next smaller number.
  [[nodiscard]] Ratio sweep() const;
};

struct ChoiceOptions {
  PerScale<std::vector<std::string>> at;  // A scale that is listed here takes only these options.
  bool process_wide = false;              // Each option needs a process of its own.
};

struct Choices : AxisDefinition {
  Pattern operator[](const std::string& option) const;
  [[nodiscard]] std::size_t index_of(const std::string& option) const;
};

// An axis of named options, each of which stands for a value of any type.
template <typename T>
struct Choice : Choices {
  struct Option {
    std::string name;
    T value;
    std::string label;  // It is shown beside the results, as for a deliberately bad case.
  };

  Choice(std::string name, std::vector<Option> all, const ChoiceOptions& more = {})
      : Choices{{.spec = {.name = std::move(name), .process_wide = more.process_wide},
                 .values = more.at}},
        options(std::move(all)) {
    for (const auto& option : options) {
      spec.choices.push_back(option.name);
      if (!option.label.empty()) spec.labels[option.name] = option.label;
    }
  }

  std::vector<Option> options;
};

// A number that the scale fixes. Cases are comparable only while their sizes are equal.
struct Size {
  std::string name;
  PerScale<std::int64_t> values;

  // Makes a pattern for Case::with, so that a check can work on a smaller case.
  Pattern operator[](std::int64_t number) const { return {{{name, std::to_string(number)}}}; }
};

}  // namespace trainbench
