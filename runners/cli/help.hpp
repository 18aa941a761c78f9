#pragma once

#include <CLI/CLI.hpp>

namespace trainbench::inline cli {

// Leaves out which flags exclude each other. Those lists bury the help, and an error says it
// anyway.
class Help : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    const auto text = Formatter::make_option_opts(option);
    return text.substr(0, std::min(text.find(" Needs:"), text.find(" Excludes:")));
  }
};

}  // namespace trainbench::inline cli
