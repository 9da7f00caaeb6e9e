#pragma once

#include "collectives/support/files.hpp"
#include "properties/observe/guarded_buffer.hpp"

namespace lockstep {

/// A guarded buffer in memory that a Python rank maps too, with guards of its own. A call's data is
/// copied into it, and may be spread out as a strided view.
class StagedBuffer {
 public:
  /// Where the elements lie.
  struct Shape {
    std::size_t element_bytes = 1;
    bool at_back = false;
    std::size_t offset = 0;  ///< The number of elements between the buffer and its guard page.
    std::size_t stride = 1;
  };

  /// What lies between the elements of a view depends on the rank, so that any collective of those
  /// bytes changes them.
  explicit StagedBuffer(int rank);

  void write(ConstBytes data, const Shape& shape);
  void read(Bytes data) const;
  /// Returns the first element that differs from `data`. It is not for views.
  std::optional<std::size_t> first_change(ConstBytes data) const;
  /// Says what was overwritten outside the elements. It is empty if nothing was.
  std::string damage(std::string_view name) const;

  int file() const { return file_.get(); }
  const GuardedBuffer& memory() const { return memory_; }
  const Shape& shape() const { return shape_; }

 private:
  Descriptor file_;
  GuardedBuffer memory_;
  std::byte between_;
  Shape shape_;
  Bytes span_;  ///< From the first element to the end of the last.
};

}  // namespace lockstep
