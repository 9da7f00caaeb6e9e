#include "properties/observe/guarded_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include <fmt/core.h>

#include "collectives/support/files.hpp"

namespace lockstep {
namespace {

constexpr std::size_t min_usable_bytes = 32 << 20;
constexpr std::size_t huge_page_bytes = 2 << 20;
constexpr std::size_t canary_bytes = 4096;

/// The bytes vary, so that copying one canary onto another, or reducing the two, changes it too.
constexpr auto canary = [] {
  std::array<std::byte, canary_bytes> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(0x41 + i % 23);
  return bytes;
}();

std::size_t page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

/// A tool such as compute-sanitizer sees a stray access only if it leaves the allocation.
bool wants_exact_allocations() {
  static const bool wanted = [] {
    const char* value = std::getenv("LOCKSTEP_EXACT_BUFFERS");
    return value != nullptr && std::string_view(value) == "1";
  }();
  return wanted;
}

/// With a file, the pages become its contents.
bool make_usable(Bytes pages, int file) {
  constexpr int access = PROT_READ | PROT_WRITE;
  if (file < 0) return ::mprotect(pages.data(), pages.size(), access) == 0;
  return ::ftruncate(file, std::ssize(pages)) == 0 &&
         ::mmap(pages.data(), pages.size(), access, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

}  // namespace

GuardedBuffer::~GuardedBuffer() {
  if (!mapping_.empty()) ::munmap(mapping_.data(), mapping_.size());
}

void GuardedBuffer::reserve(std::size_t bytes, const RegisteredAllocator& allocator) {
  if (!mapping_.empty()) ::munmap(mapping_.data(), mapping_.size());
  mapping_ = usable_ = {};
  const std::size_t usable = (bytes / min_usable_bytes + 1) * min_usable_bytes;
  if (allocator || memory_ != &host_memory()) {
    unguarded_.reset();
    unguarded_ = allocator ? allocator(usable) : memory_->allocate(usable);
    usable_ = {unguarded_.get(), usable};
    return;
  }
  const std::size_t whole = usable + 2 * guard_bytes;
  void* start = ::mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start != MAP_FAILED) mapping_ = {static_cast<std::byte*>(start), whole};
  if (start == MAP_FAILED || !make_usable(mapping_.subspan(guard_bytes, usable), file_)) {
    throw EnvironmentError(fmt::format("cannot allocate {}: {}", byte_size(bytes), last_error()));
  }
  usable_ = mapping_.subspan(guard_bytes, usable);
  // Without huge pages, page faults would dominate a large case. Small cases lie at the two ends,
  // and are quicker with small pages.
  ::madvise(&usable_[huge_page_bytes], usable - 2 * huge_page_bytes, MADV_HUGEPAGE);
}

Bytes GuardedBuffer::place(std::size_t bytes, Edge edge, std::size_t gap, Memory& memory,
                           const RegisteredAllocator& allocator) {
  memory_ = &memory;
  if (!allocator && memory_ != &host_memory() && wants_exact_allocations()) {
    // An allocation of the same size is kept, because a graph's replay needs the same addresses.
    if (!unguarded_ || usable_.size() != gap + bytes) unguarded_ = memory.allocate(gap + bytes);
    usable_ = {unguarded_.get(), gap + bytes};
    before_ = usable_.first(gap).last(std::min(gap, canary_bytes));
    memory.fill(before_, canary);
    return buffer_ = usable_.subspan(gap);
  }
  if (allocator || memory_ != &host_memory()) gap += canary_bytes;
  // A stray write beyond the canary on the far side goes unseen. Another case catches it, by
  // placing the buffer against the guard on that side.
  if (usable_.size() < bytes + gap + canary_bytes) reserve(bytes + gap + canary_bytes, allocator);
  const std::size_t start = edge == Edge::front ? gap : usable_.size() - gap - bytes;
  buffer_ = usable_.subspan(start, bytes);
  before_ = usable_.first(start).last(std::min(start, canary_bytes));
  after_ = usable_.subspan(start + bytes);
  after_ = after_.first(std::min(after_.size(), canary_bytes));
  for (const Bytes side : {before_, after_}) memory.fill(side, canary);
  return buffer_;
}

Bytes GuardedBuffer::pages() const {
  const std::size_t page = page_bytes();
  const std::size_t first = start() / page * page;
  return usable_.subspan(first, (start() + buffer_.size() + page - 1) / page * page - first);
}

void GuardedBuffer::set_read_only(bool read_only) {
  if (unguarded_) return;
  if (::mprotect(pages().data(), pages().size(), PROT_READ | (read_only ? 0 : PROT_WRITE)) != 0) {
    throw EnvironmentError("cannot protect a buffer: " + last_error());
  }
}

std::optional<std::ptrdiff_t> GuardedBuffer::damage() const {
  const ConstBytes after = memory_->view(after_);
  if (!after.empty() && std::memcmp(after.data(), canary.data(), after.size()) != 0) {
    const auto changed = std::mismatch(after.begin(), after.end(), canary.begin()).first;
    return std::ssize(buffer_) + (changed - after.begin());
  }
  const ConstBytes before = memory_->view(before_);
  if (before.empty() || std::memcmp(before.data(), canary.data(), before.size()) == 0)
    return std::nullopt;
  std::size_t last = before.size() - 1;
  while (before[last] == canary[last]) --last;
  return static_cast<std::ptrdiff_t>(last) - std::ssize(before);
}

std::optional<std::ptrdiff_t> GuardedBuffer::locate(const void* address) const {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  if (at - reinterpret_cast<std::uintptr_t>(mapping_.data()) >= mapping_.size())
    return std::nullopt;
  return static_cast<std::ptrdiff_t>(at - reinterpret_cast<std::uintptr_t>(buffer_.data()));
}

std::string describe_place(std::ptrdiff_t offset, std::size_t size, std::string_view buffer) {
  if (offset < 0) {
    return fmt::format("{} before the start of the {}",
                       counted(static_cast<std::size_t>(-offset), "byte"), buffer);
  }
  const auto at = static_cast<std::size_t>(offset);
  if (at < size) return fmt::format("byte {} of the read-only {}", at, buffer);
  return fmt::format("past the end of the {}, at byte {} of {}", buffer, with_commas(at),
                     with_commas(size));
}

}  // namespace lockstep
