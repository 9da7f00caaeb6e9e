#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Passes the bytes to the named reader of users' files, and passes the result on to the code that
/// would use it. Any exception other than UsageError is a bug.
void read_as(const std::string& reader, std::string_view bytes);

}  // namespace lockstep
