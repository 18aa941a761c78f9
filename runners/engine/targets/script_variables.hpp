// Handles the VARIABLE=value words that set a script's environment. A value may be a secret, so
// only its hash is ever stored or printed.
#pragma once

#include "runners/engine/targets/script_case.hpp"

namespace trainbench::inline engine {

Argv without_variables(const Argv& words);
Argv with_values_hashed(Argv words);

// The hash ignores their order and the checkout's location, and is empty if there are none.
std::string hash_of_variables(const Argv& words);

// Returns whether a record's command, with its values unhashed, sets exactly these variables.
bool sets_the_same(const std::string& recorded, const Argv& words);

// Returns the command as typed, except that it takes the values from the environment.
std::string with_values_hidden(const std::string& text);
// Does the same for any command, but only for values that look like secrets, wherever they stand.
std::string with_secrets_hidden(const std::string& text);
// Sets the variables that stand for those secrets, so that this process can run such a command.
void export_hidden_values();
// Throws InputError if such a command needs a value that the environment lacks.
void check_hidden_values(const std::string& text);

}  // namespace trainbench::inline engine
