// A simulated accelerator in LibTorch's PrivateUse1 slot, named "sim". Linking it registers it.
//
// Its memory is host memory and its kernels are the CPU's, but it keeps a GPU's rules: a kernel's
// time is owed until something synchronises, a non-blocking copy happens as late as it may, a
// CPU tensor among device tensors is an error, and a graph replays what it captured. It says
// nothing about speed, cuDNN or the driver.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>

namespace trainbench::simulator {

inline constexpr c10::DeviceType type = c10::DeviceType::PrivateUse1;

struct Behaviour {
  std::chrono::microseconds kernel_time{0};
  std::int64_t memory_bytes = std::int64_t{1} << 32;
  // Each of these acts as if the caller had left that call out.
  bool drops_device_synchronise = false;
  bool drops_event_synchronise = false;
  bool drops_stream_wait = false;
  // During a capture any wait is an error, and spoils the capture even if the error is caught.
  bool captures_a_graph = false;
  bool capture_is_spoilt = false;
};
Behaviour& behaviour();

// Forgets the time that the streams owe.
void forgive();

// For the kernels: each acts on the current stream.
void begin_kernel(const char* name = "kernel",
                  std::chrono::microseconds time = behaviour().kernel_time);
void wait_for_stream();
void copy_and_wait(const char* name);
void defer(std::function<void()> copy);

c10::Allocator* allocator();
// The result puts every block back as it is now, and fills those allocated since with NaN.
std::function<void()> save_memory();

// While a graph is captured, each kernel records how to run it again.
bool is_recording();
void record(std::function<void()> kernel);
// Returns a tensor that keeps this one's address and shape, or the value of a scalar on the host.
at::Tensor as_captured(const at::Tensor& tensor);

// For PyTorch's profiler, if it is running: a call of the host's that has just ended, and any work
// that it gave the device.
using Time = std::chrono::steady_clock::time_point;
struct Interval {
  const char* name = nullptr;
  Time start;
  Time end;
};
void note_call(const char* name, Time start, const Interval& work = {});

}  // namespace trainbench::simulator
