// Stripes under noise. The class sets their direction and width, which survive a flip and a shift;
// their colours and phase are random, so a network has to look at structure to learn them.
// In half of the images they are faint, down to none at all. No network gets all of those
// right, so accuracy keeps depending on how well it was trained.
#include <algorithm>
#include <array>
#include <random>

#include "reference_models/data/dataset.hpp"

namespace trainbench {
namespace {

constexpr int side = 32;
constexpr int classes = 10;

// Whole numbers and the engine's raw output only, so that every platform draws the same image.
Image draw(std::int64_t seed) {
  std::minstd_rand random(static_cast<std::uint32_t>(seed) * 2654435761U + 1);
  const auto below = [&](int limit) { return static_cast<int>((random() >> 8) % limit); };
  const auto label = static_cast<int>(seed % classes);
  const int period = std::array{4, 6, 8, 12, 16}[label / 2];
  const int phase = below(period);
  const int contrast = below(2) == 0 ? below(17) : 64;
  std::array<int, 3> ground{};
  std::array<int, 3> stripe{};
  for (int c = 0; c < 3; ++c) {
    ground[c] = 64 + below(128);
    stripe[c] = ground[c] + (below(2) == 0 ? contrast : -contrast);
  }
  Image image(side, side);
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const int across = label % 2 == 0 ? row : column;
      const auto& colour = (across + phase) % period < period / 2 ? stripe : ground;
      for (int c = 0; c < 3; ++c)
        image.at(row, column)[c] = std::clamp(colour[c] + below(128) - 64, 0, 255);
    }
  }
  return image;
}

ImageSet images_from(std::int64_t first_seed, std::int64_t count) {
  ImageSet set{.image = [=](std::int64_t index) { return draw(first_seed + index); }};
  for (std::int64_t i = 0; i < count; ++i) set.labels.push_back((first_seed + i) % classes);
  return set;
}

}  // namespace

Dataset generated_dataset() {
  return {.kind = "generated",
          .train = images_from(0, 50'000),
          .test = images_from(50'000, 10'000),
          .classes = classes};
}

}  // namespace trainbench
