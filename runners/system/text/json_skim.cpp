#include "runners/system/text/json_skim.hpp"

namespace trainbench::inline sys {

std::string with_members_emptied(std::string_view text, const std::set<std::string_view>& names) {
  std::string kept;
  std::size_t copied = 0;
  std::string_view name;  // The last string is a name until a comma or a bracket comes.
  int depth = 0;
  int emptied_depth = 0;  // It is nonzero while a member is being skipped.
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const auto first = ++i;
      while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
      name = text.substr(first, i - first);
    } else if (c == '[' || c == '{') {
      if (emptied_depth == 0 && depth > 0 && names.contains(name)) {
        kept += text.substr(copied, i + 1 - copied);
        emptied_depth = depth;
      }
      ++depth;
      name = {};
    } else if (c == ']' || c == '}') {
      if (--depth == emptied_depth && emptied_depth > 0) {
        copied = i;
        emptied_depth = 0;
      }
    } else if (c == ',') {
      name = {};
    }
  }
  return emptied_depth > 0 ? kept : kept.append(text.substr(copied));
}

}  // namespace trainbench::inline sys
