// Is one batched matrix product faster than a loop of them?
#include "runners/suite/suite.hpp"

#include <ATen/ATen.h>

using namespace trainbench;

at::Tensor batched(const at::Tensor& x) { return x.bmm(x); }
at::Tensor looped(const at::Tensor& x) {
  Tensors products;
  for (const auto& matrix : x.unbind()) products.push_back(matrix.mm(matrix));
  return at::stack(products);
}

const Axis count{"count", {.smoke = {32}, .quick = {32, 256}, .nightly = {4096}, .full = {4096}}};
const Choice<decltype(&batched)> impl{"impl", {{"batched", batched}, {"looped", looped}}};

Workload prepare(const Case& c) {
  const auto multiply = [x = c.randn({c[count], 16, 16}), f = c[impl]] { return Tensors{f(x)}; };
  return {.step = multiply, .result = multiply};
}

const Suite suite{{.name = "products",
                   .axes = {impl, count},
                   .prepare = prepare,
                   .checks = {same_result_across(impl["batched"], impl["looped"], 1e-5)},
                   .contrasts = {impl["looped"] / impl["batched"]}}};
