#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

using NamedRecords = std::vector<std::pair<std::string, Record>>;  // Each has its file's name.

// Joins the shards of one run. Refuses records that are not of the same selection, code, machine
// and gate options. A shard that is absent or unfinished is lost evidence, and the result is never
// better than the worst shard.
Record merge(const NamedRecords& shards);

// Joins separate runs that share no case in the same way, as when each suite is a job of its own.
Record join(const NamedRecords& parts);

}  // namespace trainbench::inline analysis
