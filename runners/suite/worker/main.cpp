// BENCHMARK_MAIN is avoided because it turns address randomisation off. Every launch would then
// share the bias of one memory layout.
#include <cstdio>
#include <cstdlib>

#include "runners/model/protocol/protocol.hpp"
#include "runners/suite/worker/worker.hpp"

int main(int argc, char** argv) {
  if (std::getenv(trainbench::protocol_variable) == nullptr) {
    return trainbench::run_standalone(argc, argv);
  }
  const int status = trainbench::serve();
  std::fflush(nullptr);
  std::_Exit(status);  // Unloading LibTorch would add a tenth of a second to every launch.
}
