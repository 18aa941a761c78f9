#include "runners/analysis/traces/trace_text.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <string_view>

#include <boost/nowide/utf/utf.hpp>
#include <zlib.h>

#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t piece_bytes = 1 << 18;
constexpr std::size_t look_ahead = 16;  // No escape, character or bare word is this long.
// The parser holds a whole value in memory.
constexpr std::uint64_t max_value_bytes = std::uint64_t{64} << 20;

std::string_view rest(const char* at, const char* end) { return {at, end}; }

// These two give 0 for what JSON forbids.
std::size_t length_of_escape(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (std::string_view(R"("\/bfnrt)").find(text[1]) != std::string_view::npos) return 2;
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return text[1] == 'u' && std::ranges::count_if(text.substr(2, 4), is_hex) == 4 ? 6 : 0;
}

std::size_t length_of_character(const char* at, const char* end) {
  namespace utf = boost::nowide::utf;
  const char* next = at;
  const auto point = utf::utf_traits<char>::decode(next, end);
  return point < ' ' || point == utf::illegal || point == utf::incomplete ? 0 : next - at;
}

std::size_t length_of_non_number(std::string_view text) {
  for (const std::string_view word : {"inf", "nan", "N/A", "NaN", "Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

[[noreturn]] void refuse_size() {
  throw InputError(
      "a trace may hold {} once unpacked, and this holds more. Record fewer steps, or leave "
      "with_stack off",
      format_bytes(max_trace_bytes));
}

}  // namespace

TraceText::TraceText(const fs::path& path)
    : file_(gzopen(path.c_str(), "rbe"), gzclose), buffer_(piece_bytes) {
  if (!file_) throw InputError("{}", std::strerror(errno));
  gzbuffer(file_.get(), piece_bytes / 2);
  if (fs::is_regular_file(path) && fs::file_size(path) > max_trace_bytes) refuse_size();
  next_ = std::async(std::launch::deferred, &TraceText::next_piece, this);
}

void TraceText::fill() {
  const auto wanted = static_cast<int>(buffer_.size() - filled_);
  const int got = gzread(file_.get(), buffer_.data() + filled_, wanted);
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) throw InputError("{}", std::strerror(errno));
  // Z_BUF_ERROR is a file that ends early, which the parser finds for itself.
  if (got < 0 && error != Z_BUF_ERROR)
    throw InputError("its gzip data is damaged. Copy the file again");
  ended_ = got < wanted;
  filled_ += std::max(got, 0);
  total_ += std::max(got, 0);
  if (total_ > max_trace_bytes) refuse_size();
}

TraceText::int_type TraceText::underflow() {
  if (!next_.valid()) return traits_type::eof();
  piece_ = next_.get();
  setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
  if (piece_.empty()) return traits_type::eof();
  next_ = std::async(std::launch::async, &TraceText::next_piece, this);
  return traits_type::to_int_type(piece_.front());
}

std::vector<char> TraceText::next_piece() {
  char* const begin = buffer_.data();
  filled_ -= repaired_;
  std::memmove(begin, begin + repaired_, filled_);
  if (!ended_) fill();
  const char* const end = begin + filled_;
  repaired_ = repair(begin, ended_ ? end : end - look_ahead, end) - begin;
  since_quote_ = std::find<const char*>(begin, end, '"') == end ? since_quote_ + filled_ : 0;
  if (since_quote_ > max_value_bytes)
    throw InputError("it holds a value of more than {}", format_bytes(max_value_bytes));
  return {begin, begin + repaired_};
}

// Returns the position that it reached, which is at or just after `stop`.
char* TraceText::repair(char* at, const char* stop, const char* end) {
  bool quoted = quoted_;
  while (at < stop) {
    const auto byte = static_cast<unsigned char>(*at);
    std::size_t length = 1;
    if (byte == '"') {
      quoted = !quoted;
    } else if (quoted && (byte == '\\' || byte < ' ' || byte > '~')) {
      length = byte == '\\' ? length_of_escape(rest(at, end)) : length_of_character(at, end);
      if (length == 0) *at = byte == '\\' ? '/' : '?';
    } else if (!quoted && byte >= 'I') {
      length = length_of_non_number(rest(at, end));
      std::fill_n(at, length, ' ');
      if (length > 0) *at = '0';
    }
    at += std::max<std::size_t>(length, 1);
  }
  quoted_ = quoted;
  return at;
}

bool looks_like_a_trace(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) return false;
  const std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file(gzopen(path.c_str(), "rbe"), gzclose);
  std::string head(1 << 20, '\0');  // The user's own metadata may come first.
  head.resize(file ? std::max(0, gzread(file.get(), head.data(), head.size())) : 0);
  const auto has = [&](std::string_view key) { return head.find(key) != std::string::npos; };
  return has(R"("traceEvents":)") || has(R"("schemaVersion":)") ||
         (has(R"("ph":)") && has(R"("ts":)"));
}

}  // namespace trainbench::inline analysis
