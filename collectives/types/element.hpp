#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <lockstep/detail/dtype.hpp>
#include <lockstep/schedule.hpp>

#include "collectives/support/names.hpp"
#include "collectives/types/collective.hpp"

namespace lockstep {

const Spellings& spellings(DType);
const Spellings& spellings(Op);
const Spellings& spellings(Collective);

/// Returns the operators that every kind of target may have, from `sum` to `avg`.
std::vector<Op> arithmetic_ops();

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

/// Views the same memory as elements of type T.
template <class T, class Byte>
std::span<T> elements_of(std::span<Byte> bytes) {
  return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace lockstep
