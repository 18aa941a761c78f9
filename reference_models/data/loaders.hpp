// Ways to get the next batch. For one source, the valid ones all give the same batches.
#pragma once

#include "reference_models/data/batches.hpp"

namespace trainbench {

using Loader = std::function<Batch()>;

// Makes each batch when it is asked for.
Loader streamed(BatchSource source);

// Makes `ahead` batches in advance, each on a thread of its own.
Loader prefetched(BatchSource source, std::int64_t ahead);

// Makes `count` batches now, keeps them on `device`, and goes round them.
Loader preloaded(const BatchSource& source, std::int64_t count, at::Device device = at::kCPU);

// Keeps the images on `device`, and gathers and augments each batch there. The host passes nothing
// that changes, so a CUDA graph can hold this. After the plan's last step it starts again.
Loader gathered(const BatchPlan& plan, at::Device device);

// Fills a ring of `buffers` batches in place, as a loader that saves allocations does. That is
// sound while each batch is used before the ring comes round, and wrong for preloaded().
BatchSource reusing_buffers(BatchSource source, std::int64_t buffers);

}  // namespace trainbench
