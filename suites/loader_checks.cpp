#include "suites/loader_checks.hpp"

#include <set>

#include <fmt/format.h>

#include "runners/system/files/digest.hpp"

namespace trainbench {
namespace {

std::string digest_of(const at::Tensor& tensor) {
  const auto bytes = tensor.cpu().contiguous();
  return digest({static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()});
}

}  // namespace

CheckOutcome batches_are_distinct(const Loader& loader, std::int64_t steps) {
  std::set<std::string> seen;
  for (std::int64_t i = 0; i < steps; ++i) seen.insert(digest_of(loader().images));
  return {std::ssize(seen) == steps,
          fmt::format("saw {} distinct batches in an epoch of {}", seen.size(), steps)};
}

CheckOutcome batches_are_equal(const Loader& loader, const Loader& reference, std::int64_t steps) {
  // All of them are asked for before any is looked at, as a host that runs ahead of its device
  // does. A buffer that is reused too early then shows.
  std::vector<Batch> batches(steps);
  std::ranges::generate(batches, std::cref(loader));
  for (std::int64_t i = 0; i < steps; ++i) {
    const auto expected = reference();
    if (!batches[i].images.cpu().equal(expected.images.cpu()) ||
        !batches[i].labels.cpu().equal(expected.labels.cpu())) {
      return {false, fmt::format("batch {} of {} differs", i + 1, steps)};
    }
  }
  return {true, fmt::format("all {} batches are equal", steps)};
}

}  // namespace trainbench
