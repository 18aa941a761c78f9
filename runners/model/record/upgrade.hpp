// Brings a record that an earlier release or another program wrote into today's shape.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline schema {

// Every record passes through this as it is read, so no other code asks how old a file is.
void upgrade(Record& record);

}  // namespace trainbench::inline schema
