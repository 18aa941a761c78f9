#include "runners/system/text/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <ctime>
#include <map>
#include <optional>

#include <fmt/chrono.h>

#include "runners/system/text/error.hpp"

namespace trainbench::inline sys {
namespace {

std::string without_spaces(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  return compact;
}

// Takes a number that is not negative off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parsed.ec != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  text.remove_prefix(parsed.ptr - text.data());
  return value;
}

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

}  // namespace

Seconds parse_duration(std::string_view text, std::string_view what) {
  static const std::map<std::string_view, double> units{{"ms", 1e-3}, {"s", 1},    {"sec", 1},
                                                        {"m", 60},    {"min", 60}, {"h", 3600}};
  const auto compact = without_spaces(text);
  std::string_view rest = compact;
  double total = 0;
  do {
    const auto number = take_number(rest);
    const auto unit = rest.substr(0, rest.find_first_of("0123456789"));
    if (!number || !units.contains(unit)) {
      throw InputError("{} takes a duration with its unit, as in 90s, 10m or 1h30m; got '{}'", what,
                       text);
    }
    total += *number * units.at(unit);
    rest.remove_prefix(unit.size());
  } while (!rest.empty());
  if (total <= 0) throw InputError("{} must be longer than 0; got '{}'", what, text);
  // A clock counts nanoseconds in 64 bits, which last 292 years.
  if (Seconds(total) > std::chrono::years(100)) {
    throw InputError("{} may be at most 100 years; got '{}'. Give a shorter one", what, text);
  }
  return Seconds(total);
}

double parse_percentage(std::string_view text, std::string_view what) {
  const auto compact = without_spaces(text);
  std::string_view rest = compact;
  const auto number = take_number(rest);
  // A bare 0.5 could be a half or half a percent, so only zero may go without the sign.
  if (!number || (rest != "%" && !(rest.empty() && *number == 0))) {
    throw InputError("{} takes a percentage with its sign, as in 5% or 7.5%; got '{}'", what, text);
  }
  return *number / 100;
}

std::string format_seconds(double seconds) {
  if (seconds == 0) return "0 s";
  if (seconds >= 120) return three_digits(seconds / 60) + " min";
  if (seconds >= 0.9995) return three_digits(seconds) + " s";
  if (seconds >= 0.9995e-3) return three_digits(seconds * 1e3) + " ms";
  if (seconds >= 0.9995e-6) return three_digits(seconds * 1e6) + " us";
  return three_digits(seconds * 1e9) + " ns";
}

std::string format_count(double count) {
  if (std::abs(count) < 100 && count != std::floor(count)) return fmt::format("{:.3g}", count);
  if (!(std::abs(count) < 1e18)) return fmt::format("{:.3g}", count);
  return fmt::format("{}", fmt::group_digits(std::llround(count)));
}

std::string format_bytes(double bytes) {
  if (bytes >= 0x1p30) return three_digits(bytes / 0x1p30) + " GiB";
  if (bytes >= 0x1p20) return three_digits(bytes / 0x1p20) + " MiB";
  return three_digits(bytes / 0x1p10) + " KiB";
}

std::string format_ratio(double ratio) {
  return (ratio < 0.1 ? fmt::format("{:.2g}", ratio) : three_digits(ratio)) + "x";
}

std::string format_percentage(double share) {
  const double percent = share * 100;
  if (percent > 0 && percent < 0.01) return "under 0.01%";
  return percent < 9.95 ? fmt::format("{:.2g}%", percent) : fmt::format("{:.0f}%", percent);
}

std::string date_in_a_name(std::string date) {
  std::erase_if(date, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  return date;
}

std::string utc_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return fmt::format("{:%FT%TZ}", now);
}

std::optional<std::chrono::sys_seconds> parse_date(const std::string& text) {
  for (const char* form :
       {"%m/%d/%y %T", "%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d-%T", "%Y-%m-%d"}) {
    std::tm time{};
    const char* rest = strptime(text.c_str(), form, &time);
    if (rest == nullptr) continue;
    rest += *rest == '.' ? std::strspn(rest, ".0123456789") : 0;
    if (*rest != '\0') rest = strptime(rest, " %z", &time);
    if (rest == nullptr || *rest != '\0') continue;
    const auto offset = time.tm_gmtoff;
    return std::chrono::sys_seconds(std::chrono::seconds(timegm(&time) - offset));
  }
  return std::nullopt;
}

std::string counted(std::size_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular)
                        : fmt::format("{} {}", count, plural);
}

}  // namespace trainbench::inline sys
