#pragma once

#include <string>
#include <vector>

#include "collectives/types/element.hpp"

namespace lockstep {

/// What a target requires of the counts and the buffers that it is given. A plug-in declares these,
/// and the user can state them for any target. The defaults require nothing.
struct CallLimits {
  /// The most that a multiple or a least count may be. Every case is rounded up to those, so larger
  /// values would make a check run out of time or memory.
  static constexpr std::size_t max_multiple = 1 << 24;
  /// Host buffers are placed relative to a page, so they can be aligned to no more than that.
  static constexpr std::size_t max_alignment = 4096;
  /// cudaMalloc promises no more than this.
  static constexpr std::size_t max_device_alignment = 256;

  std::size_t count_multiple = 1;  ///< In elements.
  std::size_t size_multiple = 1;   ///< In bytes.
  std::size_t min_count = 0;
  std::size_t alignment = 1;  ///< Of the input and the output, in bytes. It is a power of two.

  /// Adds the requirements of `other` to these.
  void add(const CallLimits& other);
  /// Returns the number of which every count of this type must be a multiple.
  std::size_t count_step(DType dtype) const;
  /// Returns the number of elements between one aligned address and the next.
  std::size_t alignment_step(DType dtype) const;
  /// Returns the first limit that the count breaks, such as "it needs at least 8 elements", or an
  /// empty string if there is none.
  std::string exceeded_by(DType dtype, std::size_t count) const;
  /// The trainers reduce single numbers, and buckets that start at any element, so they can keep
  /// only to limits that allow those.
  bool allow_training(DType dtype) const;

  bool operator==(const CallLimits&) const = default;
};

/// Returns `bytes`. Throws UsageError unless it is a power of two up to `max`.
std::size_t checked_alignment(std::size_t bytes, std::size_t max = CallLimits::max_alignment);

}  // namespace lockstep
