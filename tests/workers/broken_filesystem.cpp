// Stands in for the libtorch.so of PyPI's wheel, which exports a copy of std::filesystem whose
// remove_all crashes.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <system_error>

std::uintmax_t std::filesystem::remove_all(const path& /*folder*/, std::error_code& /*error*/) {
  std::abort();
}
