#include <deque>
#include <mutex>
#include <thread>

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "tests/suite/simulator/simulator.hpp"

namespace trainbench::simulator {
namespace {

Time now() { return std::chrono::steady_clock::now(); }

struct Queue {
  std::deque<std::function<void()>> waiting;
  std::size_t done = 0;
  Time busy_until;

  [[nodiscard]] std::size_t end() const { return done + waiting.size(); }
  void run_until(std::size_t position) {
    while (done < position) {
      const auto work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      work();
    }
  }
};

struct Mark {
  Queue* queue = nullptr;
  std::size_t position = 0;
  Time time;
  bool timed = false;
};

std::recursive_mutex mutex;   // autograd has a thread for the device
std::array<Queue, 2> queues;  // the default stream, and the pool's
thread_local c10::StreamId current_stream = 0;

Mark mark_end_of(Queue& queue) {
  const std::scoped_lock lock(mutex);
  return {.queue = &queue, .position = queue.end(), .time = std::max(now(), queue.busy_until)};
}

void wait_for(const Mark& mark) {
  behaviour().capture_is_spoilt |= behaviour().captures_a_graph;
  TORCH_CHECK(!behaviour().captures_a_graph, "operation not permitted when stream is capturing");
  const auto start = now();
  {
    const std::scoped_lock lock(mutex);
    mark.queue->run_until(mark.position);
  }
  std::this_thread::sleep_until(mark.time);
  note_call("simStreamSynchronize", start);
}

c10::Stream stream_numbered(c10::StreamId id) {
  return c10::Stream(c10::Stream::UNSAFE, {type, 0}, id);
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return simulator::type; }
  c10::Device exchangeDevice(c10::Device) const override { return getDevice(); }
  c10::Device getDevice() const override { return {simulator::type, 0}; }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }

  c10::Stream getStream(c10::Device) const override { return stream_numbered(current_stream); }
  c10::Stream getDefaultStream(c10::Device) const override { return stream_numbered(0); }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override {
    return stream_numbered(1);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return stream_numbered(std::exchange(current_stream, stream.id()));
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex,
              c10::EventFlag flag) const override {
    TORCH_CHECK(!behaviour().captures_a_graph || flag != c10::EventFlag::BACKEND_DEFAULT,
                "a captured event cannot be timed");
    if (*event == nullptr) *event = new Mark;
    auto& mark = *static_cast<Mark*>(*event) = mark_end_of(queues.at(stream.id()));
    mark.timed = flag == c10::EventFlag::BACKEND_DEFAULT;
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<Mark*>(event);
  }
  bool queryEvent(void* event) const override { return static_cast<Mark*>(event)->time <= now(); }

  void block(void* event, const c10::Stream& stream) const override {
    if (behaviour().drops_stream_wait) return;
    const std::scoped_lock lock(mutex);
    const auto mark = *static_cast<Mark*>(event);
    auto& queue = queues.at(stream.id());
    queue.busy_until = std::max(queue.busy_until, mark.time);
    queue.waiting.emplace_back([mark] { mark.queue->run_until(mark.position); });
  }

  double elapsedTime(void* start, void* stop, c10::DeviceIndex) const override {
    const auto& from = *static_cast<Mark*>(start);
    const auto& to = *static_cast<Mark*>(stop);
    TORCH_CHECK(from.timed && to.timed, "both events must be made for timing");
    return std::chrono::duration<double, std::milli>(to.time - from.time).count();
  }

  void synchronizeEvent(void* event) const override {
    if (event != nullptr && !behaviour().drops_event_synchronise)
      wait_for(*static_cast<Mark*>(event));
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    wait_for(mark_end_of(queues.at(stream.id())));
  }
  void synchronizeDevice(c10::DeviceIndex) const override {
    if (behaviour().drops_device_synchronise) return;
    for (auto& queue : queues) wait_for(mark_end_of(queue));
  }
};

const Guard guard;
const c10::impl::DeviceGuardImplRegistrar guard_registration(type, &guard);

}  // namespace

Behaviour& behaviour() {
  static Behaviour settings;
  return settings;
}

void forgive() {
  for (auto& queue : queues) queue.busy_until = {};
}

// The arithmetic happens at once, so whatever the stream had before it has to happen first.
void begin_kernel(const char* name, std::chrono::microseconds time) {
  if (behaviour().captures_a_graph) return;
  const std::scoped_lock lock(mutex);
  auto& queue = queues.at(current_stream);
  queue.run_until(queue.end());
  const auto called = now();
  const auto start = std::max(called, queue.busy_until);
  queue.busy_until = start + time;
  note_call("simLaunch", called, {name, start, queue.busy_until});
}

void copy_and_wait(const char* name) {
  begin_kernel(name, {});
  wait_for_stream();
}

void wait_for_stream() { wait_for(mark_end_of(queues.at(current_stream))); }

void defer(std::function<void()> copy) {
  const std::scoped_lock lock(mutex);
  queues.at(current_stream).waiting.push_back(std::move(copy));
}

}  // namespace trainbench::simulator
