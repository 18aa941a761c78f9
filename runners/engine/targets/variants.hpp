// Expands each --script into one variant for each combination of values on the axes that it names.
#pragma once

#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

struct Variants {
  Argv texts;  // The commands are as the user typed them.
  Argv names;  // Either every command has a name, or none does.
  AxisValues axes;
  std::optional<std::string> rival;  // Each variant is compared with this command.
  std::filesystem::path project;     // Names are relative to this, or else to the current folder.
  std::string noun = "script";       // Messages name the option as "script" or "command".
};

struct Variant {
  ScriptLine line;
  std::optional<ScriptLine> rival;
};

// Throws InputError.
std::vector<Variant> expand(const Variants& variants);

}  // namespace trainbench::inline engine
