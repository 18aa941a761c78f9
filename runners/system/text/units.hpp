// Quantities as people type and read them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace trainbench::inline sys {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

// `what` names the option or field in an error.
Seconds parse_duration(std::string_view text, std::string_view what);   // "90s", "10m", "1h30m"
double parse_percentage(std::string_view text, std::string_view what);  // "5%" gives 0.05

std::string format_seconds(double seconds);    // "12.3 ms"
std::string format_count(double count);        // "15,643,776"
std::string format_bytes(double bytes);        // "1.5 MiB"
std::string format_ratio(double ratio);        // "1.07x"
std::string format_percentage(double share);   // "7%"
std::string date_in_a_name(std::string date);  // "20270131T020000"
std::string utc_now();                         // "2027-01-31T02:00:00Z"

// Parses a date from a record or from Google Benchmark. One with no zone is taken as UTC.
std::optional<std::chrono::sys_seconds> parse_date(const std::string& text);

// Gives "1 case" or "3 cases".
std::string counted(std::size_t count, std::string_view singular, std::string_view plural = {});

}  // namespace trainbench::inline sys
