#include "reference_models/training/precision.hpp"

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>

namespace trainbench {

at::ScalarType mixed_precision_for(at::Device device) {
  return device.is_cpu() ? at::kBFloat16 : at::kHalf;
}

Autocast::Autocast(at::Device device, at::ScalarType precision)
    : device_(device.type()),
      was_enabled_(at::autocast::is_autocast_enabled(device_)),
      was_(at::autocast::get_autocast_dtype(device_)) {
  at::autocast::increment_nesting();
  at::autocast::set_autocast_enabled(device_, precision != at::kFloat);
  if (precision != at::kFloat) at::autocast::set_autocast_dtype(device_, precision);
}

Autocast::~Autocast() {
  // The cache holds cast copies of the weights, which the next update makes stale.
  if (at::autocast::decrement_nesting() == 0) at::autocast::clear_cache();
  at::autocast::set_autocast_enabled(device_, was_enabled_);
  at::autocast::set_autocast_dtype(device_, was_);
}

LossScaler::LossScaler(at::Device device)
    : scale_(at::full({}, 65536.0, at::kFloat).to(device)),
      good_steps_(at::zeros({}, at::kInt).to(device)) {}

at::Tensor LossScaler::unscale(const std::vector<at::Tensor>& gradients) {
  auto overflowed = at::zeros_like(scale_);
  at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed, scale_.reciprocal());
  at::_amp_update_scale_(scale_, good_steps_, overflowed, 2.0, 0.5, 2000);
  return overflowed;
}

}  // namespace trainbench
