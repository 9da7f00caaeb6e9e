#pragma once

#include <cstdint>

namespace lockstep {

constexpr std::uint64_t max_json_bytes = 64 << 20;

}  // namespace lockstep
