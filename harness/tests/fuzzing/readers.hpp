#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Gives the bytes to one reader of users' files, and what it read to whatever uses that. It may
/// throw UsageError, and nothing else.
void read_as(const std::string& reader, std::string_view bytes);

}  // namespace lockstep
