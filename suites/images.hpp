// The run's images: generated ones, or those of --data.
#pragma once

#include "reference_models/data/batches.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench {

// For a suite's `data` field.
DataSummary summarise_images(const std::string& folder);

const Dataset& images_for(const Case& c);

// The first `count` training images, as PNG or JPEG files that every use has to decode.
ImageSet training_files(const Case& c, std::int64_t count);
ImageSet test_files(const Case& c, std::int64_t count);

// The same at 32x32, whatever the data's own form, as 0.png, 1.png and so on.
struct PngFolder {
  std::filesystem::path folder;
  ImageSet images;
};
PngFolder training_pngs(const Case& c, std::int64_t count);

}  // namespace trainbench
