// Four workloads for measuring the gate itself. A step repeats one unit of real work ten times, and
// takes about 15 ms on the machine named in docs/figures.md.
// The environment variable TRIAL_UNITS changes that: 11 is 10% more. With TRIAL_ONLY, it changes
// only the first copy of the workload so named.
#include <cstdlib>

#include <torch/csrc/autograd/autograd.h>

#include "reference_models/networks/layers.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench::trial_suite {

using Unit = std::function<void()>;

template <Convolve convolve, int groups>
Unit convolution(const Case& c) {
  const auto input = c.randn({20, 32, 14, 14}).requires_grad_();
  const auto weight = c.randn({32, 32 / groups, 3, 3}).requires_grad_();
  return [=] {
    torch::autograd::grad({convolve(input, weight, 1, 1, groups).sum()}, {input, weight});
  };
}

Unit network(const Case& c) {
  const auto model =
      chain({conv_norm_relu({3, 8}), conv_norm_relu({8, 8}), global_max_pool(), linear(8, 10)});
  model->to(c.device());
  return [=, input = c.randn({20, 3, 16, 16})] {
    model->zero_grad();
    model->forward(input).sum().backward();
  };
}

Unit small_operators(const Case& c) {
  return [matrix = c.randn({32, 32}) / 8] {
    auto x = matrix;
    for (int i = 0; i < 155; ++i) x = x.mm(matrix).tanh() + matrix;
  };
}

const Choice<Unit (*)(const Case&)> workload{"workload",
                                             {{"dense", convolution<convolve_grouped, 1>},
                                              {"per_group", convolution<convolve_per_group, 2>},
                                              {"network", network},
                                              {"small", small_operators}}};

const Axis copy{"copy", {{1}, {1}, {1}, {1}}};  // more of them make a run of many cases

int units_of(const Case& c) {
  const char* units = std::getenv("TRIAL_UNITS");
  const char* only = std::getenv("TRIAL_ONLY");
  const bool chosen = only == nullptr || (c.is(workload[only]) && c[copy] == 1);
  return units != nullptr && chosen ? std::stoi(units) : 10;
}

Workload prepare(const Case& c) {
  return {.step = [unit = c[workload](c), count = units_of(c)] {
    for (int i = 0; i < count; ++i) unit();
  }};
}

const Suite suite{{.name = "trial",
                   .question = "Does the gate cry wolf?",
                   .axes = {workload, copy},
                   .prepare = prepare}};

}  // namespace trainbench::trial_suite
