#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace lockstep {

/// When a timing loop waits for its calls to end. The values are those of nccl-tests' -z.
enum class Blocking : std::uint8_t {
  never,               ///< Calls are queued back to back.
  each_call_and_meet,  ///< The ranks also meet at a barrier between calls.
  each_call,
  each_group_and_meet
};

/// How a library is told of the buffers in advance. The values are those of nccl-tests' -R.
enum class Registration : std::uint8_t { none, local, symmetric };

/// How a timing loop issues its calls.
struct CallStyle {
  /// This many calls in a row are handed over together, as one of NCCL's groups.
  std::size_t group = 1;
  Blocking blocking = Blocking::never;
  /// If this is not 0, the loop is captured in a CUDA graph, which is launched so many times.
  std::size_t graph_launches = 0;
  Registration registration = Registration::none;

  bool ranks_meet() const {
    return blocking == Blocking::each_call_and_meet || blocking == Blocking::each_group_and_meet;
  }
  auto operator<=>(const CallStyle&) const = default;
};

}  // namespace lockstep
