// A step as one CUDA graph. A replay launches all of its kernels in one call, so the host no longer
// limits a step of many small ones.
//
// A replay repeats the kernels, with the addresses and the scalars that they were captured with.
// So the work must keep whatever changes on the device, and must neither read from the device nor
// copy to it. Anything that it does on the host happens twice, and then never again.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include <ATen/core/Tensor.h>

namespace trainbench {

// Records the kernels that `work` launches on the current stream, without running them, and returns
// their replay.
using Capture = std::function<void()> (*)(const std::function<void()>& work);

// Each kind of device that has graphs adds itself here.
inline std::map<c10::DeviceType, Capture>& graph_backends() {
  static std::map<c10::DeviceType, Capture> backends;
  return backends;
}

using DeviceStep = std::function<std::vector<at::Tensor>()>;

// Each call of the result does the work once. The first runs it as it is, which builds any lazy
// state, and then captures it. Later calls replay it, and return the same tensors with new values.
// Skips the case on a device that has no graphs.
DeviceStep graphed(DeviceStep work, at::Device device);

// A graph is captured on a stream of its own. Autograd goes back to the stream of the forward pass,
// so a graph that holds only a backward pass needs its forward pass to have run in here.
void on_capture_stream(at::Device device, const std::function<void()>& work);

// While this lives, graphed() leaves work as it is. A replay shows an observer no operators.
class WithoutGraphs {
 public:
  WithoutGraphs();
  WithoutGraphs(const WithoutGraphs&) = delete;
  WithoutGraphs& operator=(const WithoutGraphs&) = delete;
  ~WithoutGraphs();
};

}  // namespace trainbench
