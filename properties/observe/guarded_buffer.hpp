#pragma once

#include <functional>
#include <optional>

#include "collectives/core/memory.hpp"
#include "properties/cases/case.hpp"

namespace lockstep {

/// Allocates memory that a target has registered. An empty one stands for ordinary memory.
using RegisteredAllocator = std::function<std::shared_ptr<std::byte[]>(std::size_t bytes)>;

/// Memory between two regions that fault when touched. A buffer lies against one of them, which
/// catches reads and writes on that side. Known bytes on both sides catch the remaining writes.
/// Registered memory and device memory have only those bytes. With LOCKSTEP_EXACT_BUFFERS=1, device
/// memory that is not registered ends where the buffer does.
class GuardedBuffer {
 public:
  /// A guard is only address space, so it may be generous.
  static constexpr std::size_t guard_bytes = 64 << 20;

  GuardedBuffer() = default;
  /// Keeps the memory in the file, which grows to `capacity`, so that another process can map it.
  explicit GuardedBuffer(int file) : file_(file) {}
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  /// Returns a buffer that lies `gap` bytes from the given edge. It replaces the one before.
  /// The allocator must be empty in all calls or in none.
  Bytes place(std::size_t bytes, Edge edge, std::size_t gap, Memory& memory = host_memory(),
              const RegisteredAllocator& allocator = {});
  void set_read_only(bool read_only);

  // These two return an offset from the start of the buffer, which is negative before the start.
  /// Finds the nearest byte outside the buffer that was changed.
  std::optional<std::ptrdiff_t> damage() const;
  /// Finds the address, if it lies in this memory or its guards. It is safe in a signal handler.
  std::optional<std::ptrdiff_t> locate(const void* address) const;

  std::size_t size() const { return buffer_.size(); }
  /// The bytes between the two guards, and how many of those lie before the buffer.
  std::size_t capacity() const { return usable_.size(); }
  std::size_t start() const { return static_cast<std::size_t>(buffer_.data() - usable_.data()); }
  /// The number of known bytes after the buffer.
  std::size_t margin() const { return after_.size(); }

 private:
  void reserve(std::size_t bytes, const RegisteredAllocator& allocator);
  Bytes pages() const;

  int file_ = -1;
  Memory* memory_ = &host_memory();
  std::shared_ptr<std::byte[]> unguarded_;
  Bytes mapping_;
  Bytes usable_;
  Bytes buffer_;
  Bytes before_;
  Bytes after_;
};

/// Puts such an offset into words, such as "past the end of the output, at byte 16 of 16".
std::string describe_place(std::ptrdiff_t offset, std::size_t size, std::string_view buffer);

}  // namespace lockstep
