#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace lockstep {

/// Writes a time in UTC, such as "2026-01-31T08:00:00Z".
std::string format_time(std::time_t time);
/// Parses what `format_time` writes. It also accepts a space instead of the T, a fraction of a
/// second, a time zone offset, or a date alone. A time with no offset is taken to be UTC.
std::optional<std::time_t> parse_time(const std::string& text);

}  // namespace lockstep
