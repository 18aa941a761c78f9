// A bisection or a tuning in words, for the terminal, the Markdown summary and the report alike.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

struct Item {
  std::string title;
  std::vector<std::string> lines;
};

struct Chapter {
  std::string heading;
  std::vector<Item> items;
};

// The answer comes first. The record of a plain run has no chapters.
std::vector<Chapter> chapters_of(const Record& record);

std::string tuning_headline(const Tuning& tuning);

}  // namespace trainbench::inline output
