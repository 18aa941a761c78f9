#include "runners/output/terminal/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/color.h>

#include "runners/system/text/secrets.hpp"

namespace trainbench::inline output {
namespace {

constexpr std::size_t page_width = 100;

std::string styled(std::string_view text, Tone tone) {
  static const bool colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (!colour || tone == Tone::plain) return std::string(text);
  const auto style = tone == Tone::good       ? fmt::fg(fmt::terminal_color::green)
                     : tone == Tone::bad      ? fmt::fg(fmt::terminal_color::red)
                     : tone == Tone::doubtful ? fmt::fg(fmt::terminal_color::yellow)
                                              : fmt::text_style(fmt::emphasis::bold);
  return fmt::format(style, "{}", text);
}

std::size_t code_points(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  auto safe = redacted(text);
  std::ranges::replace_if(
      safe, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, ' ');
  return safe;
}

void print_line(std::string_view text, Tone tone) {
  fmt::print("{}\n", styled(printable(text), tone));
}

void print_paragraph(std::string_view text, int indent, Tone tone) {
  std::istringstream lines{redacted(text)};  // Wrapping could part a secret from its name.
  std::string margin(indent, ' ');
  for (std::string line; std::getline(lines, line);) {
    do {
      const auto room = page_width - margin.size();
      auto end = line.size() <= room ? std::string::npos : line.rfind(' ', room);
      if (end == 0 || (end == std::string::npos && line.size() > room)) end = line.find(' ', room);
      print_line(margin + line.substr(0, end), tone);
      line.erase(0, end == std::string::npos ? end : end + 1);
      margin.assign(indent + 2, ' ');
    } while (!line.empty());
  }
}

void Table::add(std::vector<std::string> cells, Tone tone) {
  cells.resize(columns_.size());
  std::ranges::transform(cells, cells.begin(), printable);
  rows_.emplace_back(std::move(cells), tone);
}

void Table::print() const {
  if (rows_.empty()) return;
  std::vector<std::size_t> widths(columns_.size());
  std::vector<std::string> titles;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& [cells, tone] : rows_) widths[i] = std::max(widths[i], code_points(cells[i]));
    if (widths[i] > 0) widths[i] = std::max(widths[i], code_points(columns_[i].title));
    titles.push_back(printable(columns_[i].title));
  }
  const auto print_row = [&](const std::vector<std::string>& cells, Tone tone) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - code_points(cells[i]), ' ');
      const auto cell = i + 1 == cells.size() ? styled(cells[i], tone) : cells[i];
      line += "  " + (columns_[i].numeric ? padding + cell : cell + padding);
    }
    fmt::print("{}\n", boost::trim_right_copy(line));
  };
  print_row(titles, Tone::plain);
  for (const auto& [cells, tone] : rows_) print_row(cells, tone);
}

}  // namespace trainbench::inline output
