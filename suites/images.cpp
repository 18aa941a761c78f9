#include "suites/images.hpp"

#include <map>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench {
namespace {

const Dataset& open_once(const std::string& folder) {
  static std::map<std::string, Dataset> opened;
  if (!opened.contains(folder))
    opened[folder] = folder.empty() ? generated_dataset() : open_dataset(folder);
  return opened[folder];
}

PngFolder pngs_of(const ImageSet& set) {
  const auto folder =
      cache_folder() / "images" / fmt::format("{:08x}-{}", checksum(set), set.size());
  return {folder, in_files(set, folder)};
}

ImageSet files_of(const ImageSet& set) { return set.decodes_files ? set : pngs_of(set).images; }

}  // namespace

DataSummary summarise_images(const std::string& folder) {
  const auto& data = open_once(folder);
  // Generated images cannot be damaged, and a few of them identify the generator.
  const auto sum = [&](const ImageSet& set) {
    return checksum(folder.empty() ? first(set, 20) : set);
  };
  return {
      .description = fmt::format("{}, {} training and {} test images in {} classes", data.kind,
                                 format_count(static_cast<double>(data.train.size())),
                                 format_count(static_cast<double>(data.test.size())), data.classes),
      .fingerprint = fmt::format("{} {:08x}{:08x}", data.kind, sum(data.train), sum(data.test))};
}

const Dataset& images_for(const Case& c) { return open_once(c.data_folder()); }

ImageSet training_files(const Case& c, std::int64_t count) {
  return files_of(first(images_for(c).train, count));
}

ImageSet test_files(const Case& c, std::int64_t count) {
  return files_of(first(images_for(c).test, count));
}

PngFolder training_pngs(const Case& c, std::int64_t count) {
  const auto set = first(images_for(c).train, count);
  return pngs_of(set.decodes_files ? in_memory(set, 32) : set);
}

}  // namespace trainbench
