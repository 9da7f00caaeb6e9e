#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace lockstep::sim {

/// What shipped kernels take for granted, although PTX does not promise it. The machine grants all
/// five, unless one is dropped. The manual refers to them by these numbers.
enum class Assumption : std::uint8_t {
  none,
  finished_kernels_are_visible,
  loads_precede_flags,
  eight_bytes_do_not_tear,
  warps_stay_converged,
  plain_stores_arrive
};

constexpr int assumption_count = 5;

constexpr std::string_view statement_of(Assumption assumption) {
  constexpr std::array<std::string_view, assumption_count + 1> statements{
      "",
      "a finished kernel's writes are visible to every GPU",
      "a load never sees a write that follows it through a chain of flags",
      "aligned 8-byte pieces of a vector access do not tear",
      "converged lanes of a warp run an instruction together",
      "a plain store that another GPU polls does arrive, and seeing it orders that location"};
  return statements.at(static_cast<std::size_t>(assumption));
}

/// Everything that decides how the machine behaves. The same work under the same conditions gives
/// the same run.
struct Conditions {
  std::uint64_t seed = 0;
  Assumption dropped = Assumption::none;
  /// Without this, there is no race detector, and every load sees the latest store.
  bool weak_memory = true;
};

}  // namespace lockstep::sim
