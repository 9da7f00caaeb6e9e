#pragma once

#include <string>
#include <string_view>

namespace lockstep::sim {

/// Gives the bytes to the reader "fatbin" or "ptx". Any exception but a refusal is passed on.
void read_or_refuse(const std::string& reader, std::string_view bytes);

}  // namespace lockstep::sim
