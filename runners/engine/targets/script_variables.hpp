// The VARIABLE=value words that set a script's environment. A value may be a secret, so
// whatever is stored or printed holds only its hash.
#pragma once

#include "runners/engine/targets/script_case.hpp"

namespace trainbench::inline engine {

Words without_variables(const Words& words);
Words with_values_hashed(Words words);

// Empty if there are none. Neither their order nor the place of the checkout counts.
std::string hash_of_variables(const Words& words);

// Whether a record's command, with its values in the clear, sets just these variables.
bool sets_the_same(const std::string& recorded, const Words& words);

// The command as typed, except that it takes the values from the environment.
std::string with_values_hidden(const std::string& text);
// The same, for any command and only for the values that look like secrets, wherever they stand.
std::string with_secrets_hidden(const std::string& text);
// Sets the variables that stand for those secrets, so that this process can run such a command.
void export_hidden_values();
// Throws InputError if such a command needs a value that the environment lacks.
void check_hidden_values(const std::string& text);

}  // namespace trainbench::inline engine
