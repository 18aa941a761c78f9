// The scripts of one command line: each --script, once for each value of the axes that it names.
#pragma once

#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

struct Variants {
  Words texts;  // the commands, as typed
  Words names;  // one for each, or none
  AxisValues axes;
  std::optional<std::string> rival;  // a command to hold each of them to
  std::filesystem::path project;     // names are relative to this; empty for the current folder
  std::string noun = "script";       // or "command", as in the names of the options
};

struct Variant {
  ScriptLine line;
  std::optional<ScriptLine> rival;
};

// Throws InputError.
std::vector<Variant> expand(const Variants& variants);

}  // namespace trainbench::inline engine
