// Content hashes, as 16 hexadecimal digits. They tell builds apart; they are not signatures.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace trainbench::inline sys {

std::string digest(std::string_view bytes);
std::string digest_of_file(const std::filesystem::path& path);

}  // namespace trainbench::inline sys
