#include "reference_models/data/loaders.hpp"

#include <deque>
#include <future>
#include <memory>

#include "reference_models/data/rows.hpp"

namespace trainbench {

Loader streamed(BatchSource source) {
  return [source = std::move(source), next = std::int64_t{0}]() mutable { return source(next++); };
}

Loader prefetched(BatchSource source, std::int64_t ahead) {
  struct Queue {
    std::deque<std::future<Batch>> coming;
    std::int64_t next = 0;
  };
  return [source = std::move(source), ahead, queue = std::make_shared<Queue>()] {
    while (std::ssize(queue->coming) <= ahead) {
      queue->coming.push_back(std::async(std::launch::async, source, queue->next++));
    }
    auto batch = std::move(queue->coming.front());
    queue->coming.pop_front();
    return batch.get();
  };
}

Loader preloaded(const BatchSource& source, std::int64_t count, at::Device device) {
  std::vector<Batch> batches;
  batches.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) batches.push_back(source(i).to(device));
  return streamed(
      [batches = std::move(batches), count](std::int64_t i) { return batches[i % count]; });
}

Loader gathered(const BatchPlan& plan, at::Device device) {
  const auto sent = [&](const at::Tensor& table) {
    return table.defined() ? table.to(device) : table;
  };
  return [side = plan.side, pixels = sent(plan.pixels), labels = sent(plan.labels),
          moves = sent(plan.moves), holes = sent(plan.holes),
          choices = Rows(plan.choices, device, Rows::AtEnd::start_again)]() mutable {
    const auto row = choices.next().unbind();
    const auto& chosen = row[0];
    const auto augmented = [&] {
      const auto from = moves.index_select(0, row[1]).maximum(holes.index_select(0, row[2]));
      from.add_(chosen.unsqueeze(1), pixels.size(1));
      return pixels.flatten(0, 1).index_select(0, from.flatten());
    };
    const auto images = moves.defined() ? augmented() : pixels.index_select(0, chosen);
    return Batch{images.view({-1, side, side, 3}), labels.index_select(0, chosen)};
  };
}

BatchSource reusing_buffers(BatchSource source, std::int64_t buffers) {
  return [source = std::move(source),
          ring = std::make_shared<std::vector<Batch>>(buffers)](std::int64_t index) {
    const auto fresh = source(index);
    auto& buffer = (*ring)[index % ring->size()];
    if (!buffer.images.defined()) return buffer = fresh;
    return Batch{buffer.images.copy_(fresh.images), buffer.labels.copy_(fresh.labels)};
  };
}

}  // namespace trainbench
