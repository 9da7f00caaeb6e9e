#pragma once

#include <cstdint>
#include <string_view>

#include "collectives/support/random.hpp"

namespace lockstep {

/// The pattern of a call's messages, as two hashes. It leaves out their lengths and their order, so
/// it stays the same from size to size until the target does something else.
struct Pattern {
  std::uint64_t kinds = 0;    ///< Who sends to whom, and with which functions.
  std::uint64_t numbers = 0;  ///< The same, and how often.

  /// Adds all uses of one function with one peer.
  void add(std::string_view function, int peer, std::uint64_t times) {
    const std::uint64_t kind =
        Random(std::hash<std::string_view>{}(function), static_cast<std::uint64_t>(peer)).next();
    kinds += kind;
    numbers += kind * times;
  }

  /// Adds the pattern of one rank to that of its world.
  void add(std::size_t rank, const Pattern& own) {
    kinds += Random(own.kinds, rank).next();
    numbers += Random(own.numbers, rank).next();
  }

  bool operator==(const Pattern&) const = default;
};

}  // namespace lockstep
