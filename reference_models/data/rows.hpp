// A table on the device that gives its next row at each call. Its position is on the device too.
// A CUDA graph freezes whatever the host passes to a kernel, but a replay of this moves on.
#pragma once

#include <ATen/core/Tensor.h>

namespace trainbench {

class Rows {
 public:
  enum class AtEnd { start_again, stay };

  Rows(const at::Tensor& table, at::Device device, AtEnd at_end)
      : table_(table.to(device)),
        position_(table_.new_zeros({1}, table_.options().dtype(at::kLong))),
        at_end_(at_end) {}

  at::Tensor next() {
    const auto count = table_.size(0);
    const auto row = count == 1 ? table_ : table_.index_select(0, position_);
    if (count > 1 && at_end_ == AtEnd::stay) position_.add_(1).clamp_max_(count - 1);
    if (count > 1 && at_end_ == AtEnd::start_again) position_.add_(1).remainder_(count);
    return row.squeeze(0);
  }

 private:
  at::Tensor table_;
  at::Tensor position_;
  AtEnd at_end_;
};

}  // namespace trainbench
