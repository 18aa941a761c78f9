// A Google Benchmark program whose times are made up, so that no test rests on the machine.
#include <cstdlib>

#include <benchmark/benchmark.h>

namespace {

void takes(benchmark::State& state, double seconds) {
  const bool rare_cost = std::getenv("RARE_COST") != nullptr;
  int done = 0;
  for ([[maybe_unused]] auto iteration : state)
    state.SetIterationTime(rare_cost && ++done % 100 == 0 ? 200 * seconds : seconds);
}

}  // namespace

int main(int argc, char** argv) {
  const char* factor = std::getenv("SLOWED");
  const double slowed = 1e-3 * (factor == nullptr ? 1 : std::strtod(factor, nullptr));
  benchmark::RegisterBenchmark("slowed", takes, slowed)->UseManualTime();
  benchmark::RegisterBenchmark("odd<a[2], b+>", takes, 2e-3)->Arg(8)->UseManualTime();
  benchmark::RegisterBenchmark(
      "skips", [](benchmark::State& state) { state.SkipWithMessage("no such device"); });
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
