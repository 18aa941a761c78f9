// Copies the lists that describe an operator's inputs, as the parser passes over them. Most calls
// repeat an earlier one's inputs or launch nothing, so the text is only parsed once it is needed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace trainbench::inline analysis {

class InputsText {
 public:
  [[nodiscard]] bool is_open() const { return depth_ > 0; }
  [[nodiscard]] const std::string& text() const { return text_; }

  void clear() {
    text_.clear();
    depth_ = 0;
  }

  // A list under any other key is passed over.
  void start_list(std::string_view key) {
    if (!is_open()) {
      const auto* member = key == "Input Dims" || key == "Input dims" ? R"("dims":)"
                           : key == "Input type"                      ? R"("types":)"
                           : key == "Input Strides"                   ? R"("strides":)"
                           : key == "Concrete Inputs"                 ? R"("values":)"
                                                                      : nullptr;
      if (member == nullptr) return;
      append_item(member);
      text_ += '[';
    } else {
      append_item("[");
    }
    ++depth_;
  }

  void end_list() {
    if (text_.size() < longest) text_ += ']';
    --depth_;
  }

  void add(std::int64_t number) { append_item(fmt::format_int(number).c_str()); }

  void add(std::string_view words) {
    append_item("\"");
    if (words.size() < longest_words && text_.size() < longest && words.find('"') == words.npos)
      text_ += words;
    text_ += '"';
  }

 private:
  // A longer text is left unfinished, and so counts as unknown.
  static constexpr std::size_t longest = 2000;
  static constexpr std::size_t longest_words = 40;

  void append_item(const char* item) {
    if (text_.size() >= longest) return;
    if (!text_.empty() && text_.back() != '[') text_ += ',';
    text_ += item;
  }

  std::string text_;
  int depth_ = 0;
};

}  // namespace trainbench::inline analysis
