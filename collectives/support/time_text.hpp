#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace lockstep {

/// "2026-01-31T08:00:00Z"
std::string format_time(std::time_t time);
/// Also with a space for the T, a fraction, an offset, or as a date alone. With no offset it is
/// UTC.
std::optional<std::time_t> parse_time(const std::string& text);

}  // namespace lockstep
