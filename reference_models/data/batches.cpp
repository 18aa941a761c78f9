#include "reference_models/data/batches.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>

#include <ATen/ATen.h>

namespace trainbench {
namespace {

constexpr int max_shift = 2;
constexpr int cutout = 4;
constexpr std::uint8_t filler = 120;  // what normalised() maps to zero
constexpr int shifts = 2 * max_shift + 1;
constexpr int moves = 2 * shifts * shifts;

int hole_places(int side) { return std::max(0, side - cutout) + 1; }

// Each move and each hole has a number, so that a device can look its pixels up in a table.
struct Augmentation {
  int move = 0;  // It stands for a flip or none, and for a shift.
  int hole = 0;
};

Augmentation draw_augmentation(int side, std::mt19937& random) {
  const auto below = [&](int end) { return std::uniform_int_distribution(0, end - 1)(random); };
  return {.move = below(moves), .hole = below(hole_places(side) * hole_places(side))};
}

bool within(int value, int first, int count) { return value >= first && value < first + count; }

// Returns the pixel that a move brings to this place, or side * side for a blank.
int moved_pixel(int move, int side, int row, int column) {
  const bool flip = move >= moves / 2;
  const int from_row = row - (move / shifts % shifts - max_shift);
  const int from_column = (flip ? side - 1 - column : column) - (move % shifts - max_shift);
  const bool inside = within(from_row, 0, side) && within(from_column, 0, side);
  return inside ? from_row * side + from_column : side * side;
}

// Returns side * side within the hole, and 0 elsewhere.
int hole_pixel(int hole, int side, int row, int column) {
  const int places = hole_places(side);
  const bool inside = within(row, hole / places, cutout) && within(column, hole % places, cutout);
  return inside ? side * side : 0;
}

void copy_augmented(const Image& image, Augmentation augmentation, std::uint8_t* out) {
  const int side = image.width;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const std::size_t from = std::max(moved_pixel(augmentation.move, side, row, column),
                                        hole_pixel(augmentation.hole, side, row, column));
      out = 3 * from == image.rgb.size() ? std::fill_n(out, 3, filler)
                                         : std::copy_n(&image.rgb[3 * from], 3, out);
    }
  }
}

at::Tensor pixel_table(int count, int side, int (*pixel_of)(int, int, int, int)) {
  auto table = at::empty({count, std::int64_t{side} * side}, at::kLong);
  auto* out = table.data_ptr<std::int64_t>();
  for (int number = 0; number < count; ++number) {
    for (int place = 0; place < side * side; ++place)
      *out++ = pixel_of(number, side, place / side, place % side);
  }
  return table;
}

std::mt19937 generator(std::uint32_t seed, std::uint32_t purpose, std::int64_t number) {
  std::seed_seq sequence{seed, purpose, static_cast<std::uint32_t>(number)};
  return std::mt19937(sequence);
}

// The order of the latest epoch, which the threads of a loader share.
class EpochOrder {
 public:
  EpochOrder(std::int64_t size, const Batching& batching) : order_(size), batching_(batching) {}

  std::vector<std::int64_t> indices(std::int64_t batch) {
    const auto steps = std::max<std::int64_t>(1, std::ssize(order_) / batching_.size);
    const std::scoped_lock lock(mutex_);
    if (std::exchange(epoch_, batch / steps) != batch / steps) {
      std::iota(order_.begin(), order_.end(), 0);
      if (batching_.shuffle) std::ranges::shuffle(order_, generator(batching_.seed, 0, epoch_));
    }
    std::vector<std::int64_t> chosen(batching_.size);
    for (std::int64_t i = 0; i < batching_.size; ++i) {
      chosen[i] = order_[(batch % steps * batching_.size + i) % order_.size()];
    }
    return chosen;
  }

 private:
  std::mutex mutex_;
  std::int64_t epoch_ = -1;
  std::vector<std::int64_t> order_;
  Batching batching_;
};

}  // namespace

BatchSource batches_of(const ImageSet& images, const Batching& batching) {
  return [set = std::make_shared<ImageSet>(images),
          order = std::make_shared<EpochOrder>(images.size(), batching),
          batching](std::int64_t index) {
    Batch batch{at::empty({batching.size, batching.side, batching.side, 3}, at::kByte),
                at::empty({batching.size}, at::kLong)};
    auto* pixels = batch.images.data_ptr<std::uint8_t>();
    auto* labels = batch.labels.data_ptr<std::int64_t>();
    auto random = generator(batching.seed, 1, index);
    for (const auto chosen : order->indices(index)) {
      const auto image = fit(set->image(chosen), batching.side);
      if (batching.augment) {
        copy_augmented(image, draw_augmentation(batching.side, random), pixels);
      } else {
        std::ranges::copy(image.rgb, pixels);
      }
      pixels += image.rgb.size();
      *labels++ = set->labels[chosen];
    }
    return batch;
  };
}

BatchPlan plan_of(const ImageSet& set, const Batching& batching, std::int64_t steps) {
  const int side = batching.side;
  const auto all = batches_of(set, {.size = set.size(), .side = side})(0);
  BatchPlan plan{.side = side,
                 .pixels = all.images.flatten(1, 2),
                 .labels = all.labels,
                 .choices = at::zeros({steps, 3, batching.size}, at::kLong)};
  auto choices = plan.choices.accessor<std::int64_t, 3>();
  EpochOrder order(set.size(), batching);
  for (std::int64_t step = 0; step < steps; ++step) {
    auto random = generator(batching.seed, 1, step);
    std::ranges::copy(order.indices(step), choices[step][0].data());
    for (std::int64_t i = 0; batching.augment && i < batching.size; ++i) {
      const auto augmentation = draw_augmentation(side, random);
      choices[step][1][i] = augmentation.move;
      choices[step][2][i] = augmentation.hole;
    }
  }
  if (!batching.augment) return plan;
  plan.pixels = at::constant_pad_nd(plan.pixels, {0, 0, 0, 1}, filler);
  plan.moves = pixel_table(moves, side, moved_pixel);
  plan.holes = pixel_table(hole_places(side) * hole_places(side), side, hole_pixel);
  return plan;
}

// Every value is a whole number of 64ths below 256, which a 16-bit type holds exactly.
at::Tensor normalised(const at::Tensor& packed, at::MemoryFormat layout, at::ScalarType type) {
  return packed.permute({0, 3, 1, 2}).to(type, false, true, layout).sub_(filler).div_(64);
}

at::Tensor dequantised(const at::Tensor& packed) {
  return at::rand(packed.sizes(), packed.device()).add_(packed).div_(256).permute({0, 3, 1, 2});
}

}  // namespace trainbench
