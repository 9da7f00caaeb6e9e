#include "collectives/core/call_limits.hpp"

#include <bit>
#include <numeric>

#include <fmt/core.h>

namespace lockstep {

void CallLimits::add(const CallLimits& other) {
  count_multiple = std::lcm(count_multiple, other.count_multiple);
  size_multiple = std::lcm(size_multiple, other.size_multiple);
  min_count = std::max(min_count, other.min_count);
  alignment = std::max(alignment, other.alignment);
  // Bytes are the narrowest type, so they have the largest step.
  if (count_multiple > max_multiple || count_step(DType::u8) > max_multiple) {
    throw UsageError("together, the limits allow only multiples of more than " +
                     counted(max_multiple, "element"));
  }
}

std::size_t CallLimits::count_step(DType dtype) const {
  return std::lcm(count_multiple, size_multiple / std::gcd(size_multiple, size_of(dtype)));
}

std::size_t CallLimits::alignment_step(DType dtype) const {
  return std::max<std::size_t>(alignment / size_of(dtype), 1);
}

std::string CallLimits::exceeded_by(DType dtype, std::size_t count) const {
  if (count < min_count) return "it needs at least " + counted(min_count, "element");
  if (count % count_multiple != 0)
    return "it needs a multiple of " + counted(count_multiple, "element");
  if (count * size_of(dtype) % size_multiple != 0)
    return "it needs a multiple of " + counted(size_multiple, "byte");
  return "";
}

bool CallLimits::allow_training(DType dtype) const {
  return count_step(dtype) == 1 && min_count <= 1 && alignment_step(dtype) == 1;
}

std::size_t checked_alignment(std::size_t bytes, std::size_t max) {
  if (std::has_single_bit(bytes) && bytes <= max) return bytes;
  throw UsageError(
      fmt::format("an alignment must be a power of two up to {} bytes, not {}", max, bytes));
}

}  // namespace lockstep
