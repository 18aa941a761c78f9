#include "runners/suite/graph.hpp"

#include <ATen/DeviceAccelerator.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "runners/suite/suite.hpp"
#include "runners/suite/worker/device.hpp"

namespace trainbench {
namespace {

bool graphs_are_off = false;

struct Graph {
  DeviceStep work;  // It keeps alive the tensors whose addresses the replay holds.
  Tensors results;
  std::function<void()> replay;
};

}  // namespace

DeviceStep graphed(DeviceStep work, at::Device device) {
  if (!graph_backends().contains(device.type())) Case::skip("a graph needs a CUDA GPU");
  if (graphs_are_off) return work;
  return [device, graph = std::make_shared<Graph>(Graph{.work = std::move(work)})] {
    if (graph->replay) {
      graph->replay();
      return graph->results;
    }
    Tensors first;
    on_capture_stream(device, [&] {
      first = graph->work();
      // A graph has a pool of memory to itself, and cannot use what the allocator has cached.
      synchronise(device);
      at::accelerator::emptyCache();
      at::accelerator::resetPeakStats(device.index());
      graph->replay = graph_backends().at(device.type())([&] { graph->results = graph->work(); });
    });
    return first;
  };
}

void on_capture_stream(at::Device device, const std::function<void()>& work) {
  // The streams of the usual priority go round, and a transfer may be given any of them.
  static const auto stream = c10::impl::VirtualGuardImpl(device.type())
                                 .getStreamFromGlobalPool(device, /*isHighPriority=*/true);
  synchronise(device);
  const c10::StreamGuard guard(stream);
  work();
  synchronise(device);
}

WithoutGraphs::WithoutGraphs() { graphs_are_off = true; }
WithoutGraphs::~WithoutGraphs() { graphs_are_off = false; }

}  // namespace trainbench
