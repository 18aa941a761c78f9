// The device that a worker runs on, through LibTorch's device-neutral API.
#pragma once

#include <c10/core/Device.h>

#include "runners/model/protocol/protocol.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench {

// Chooses the device and sets the threads. Throws InputError for a device that is not there.
c10::Device open_device(const Setup& setup);

// Fills in the GPU's identity, and the environment as far as the worker knows it.
Handshake describe_device(c10::Device device);

void synchronise(c10::Device device);
// Returns the share of the device's memory that all processes use together, or 0 if unknown.
double memory_fill(c10::Device device);
// Sets TF32, autotuning and the memory's limit, each of which holds for the whole process.
void set_switches(const Workload& workload);
// Turns TF32 off, and limits cuDNN to deterministic algorithms.
void set_switches_for_checks();

// Gives cached memory back, so that a stopped worker holds as little as it can.
void release_memory(c10::Device device);

}  // namespace trainbench
