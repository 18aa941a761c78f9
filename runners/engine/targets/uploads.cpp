#include "runners/engine/targets/uploads.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {

std::string upload_log() {
  static const Descriptor memory(memfd_create("uploads", MFD_CLOEXEC));
  return fmt::format("/proc/{}/fd/{}", getpid(), memory.get());
}

std::string take_upload_note() {
  std::string first;
  std::ifstream log(upload_log());
  if (!std::getline(log, first)) return {};
  std::filesystem::resize_file(upload_log(), 0);
  return fmt::format(
      "The job's uploads were withheld, such as {}. Give --allow-uploads to send them.", first);
}

}  // namespace trainbench::inline engine
