#include "runners/system/files/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline sys {

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string digest_of_file(const std::filesystem::path& path) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  read_in_chunks(path, [&](std::string_view chunk) {
    XXH3_64bits_update(&state, chunk.data(), chunk.size());
  });
  return fmt::format("{:016x}", XXH3_64bits_digest(&state));
}

}  // namespace trainbench::inline sys
