// Tables and paragraphs for standard output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainbench::inline output {

enum class Tone { plain, heading, good, bad, doubtful };

// Replaces control characters, so that a workload's text cannot drive the terminal.
std::string printable(std::string_view text);

// The line is coloured if standard output is a terminal and NO_COLOR is not set.
void print_line(std::string_view text, Tone tone = Tone::plain);

// Wraps at spaces; later lines hang by two more columns.
void print_paragraph(std::string_view text, int indent = 0, Tone tone = Tone::plain);

class Table {
 public:
  struct Column {
    std::string title;
    bool numeric = false;  // A numeric column is aligned to the right.
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // The tone colours the last cell.
  void add(std::vector<std::string> cells, Tone tone = Tone::plain);
  // Leaves out the columns in which every cell is empty.
  void print() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::pair<std::vector<std::string>, Tone>> rows_;
};

}  // namespace trainbench::inline output
