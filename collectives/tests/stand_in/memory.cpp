// Device memory is one file in memory, so that other processes can map it. Addresses are never
// reused, and one page lies between two allocations.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>

#include "collectives/tests/stand_in/stand_in.hpp"

namespace stand_in {
namespace {

constexpr std::size_t page = 64 << 10;
constexpr std::size_t space = std::size_t{1} << 40;

struct Shared {
  int process;
  int file;
  std::size_t offset;
  std::size_t bytes;
};

struct Arena {
  Arena() {
    if (::ftruncate(file, space) != 0) std::abort();
    base = static_cast<char*>(::mmap(nullptr, space, PROT_NONE, MAP_SHARED, file, 0));
    if (base == MAP_FAILED) std::abort();
  }

  std::size_t offset_of(const void* start) const {
    return reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(base);
  }

  std::size_t take(std::size_t bytes) {
    const std::size_t offset = used;
    used += (bytes / page + 2) * page;
    sizes[offset] = bytes;
    return offset;
  }

  int file = ::memfd_create("stand-in", MFD_CLOEXEC);
  char* base = nullptr;
  std::size_t used = page;
  std::map<std::size_t, std::size_t> sizes;
};

Arena& arena() {
  static Arena& one = *new Arena;
  return one;
}

}  // namespace

void* allocate(std::size_t bytes) {
  const std::size_t offset = arena().take(bytes);
  // New memory holds garbage, so that code which expects zeros fails.
  const std::string garbage(std::min(bytes, page), '\xcd');
  if (::pwrite(arena().file, garbage.data(), garbage.size(), static_cast<off_t>(offset)) < 0)
    return nullptr;
  return arena().base + offset;
}

bool share(void* start, cudaIpcMemHandle_t& handle) {
  const auto found = arena().sizes.find(arena().offset_of(start));
  if (found == arena().sizes.end()) return false;
  const Shared shared{::getpid(), arena().file, found->first, found->second};
  std::memcpy(&handle, &shared, sizeof shared);
  return true;
}

void* map(const cudaIpcMemHandle_t& handle) {
  Shared shared{};
  std::memcpy(&shared, &handle, sizeof shared);
  if (shared.process == ::getpid()) return nullptr;
  const std::string path =
      "/proc/" + std::to_string(shared.process) + "/fd/" + std::to_string(shared.file);
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* start = ::mmap(arena().base + arena().take(shared.bytes), shared.bytes, PROT_NONE,
                       MAP_SHARED | MAP_FIXED, file, static_cast<off_t>(shared.offset));
  ::close(file);
  return start == MAP_FAILED ? nullptr : start;
}

bool release(void* start) {
  const auto node = arena().sizes.extract(arena().offset_of(start));
  if (!node) return false;
  ::fallocate(arena().file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(node.key()), static_cast<off_t>(node.mapped() + page));
  return true;
}

bool is_on_device(const void* start, std::size_t bytes) {
  const std::size_t offset = arena().offset_of(start);
  const auto after = arena().sizes.upper_bound(offset);
  return offset < space && after != arena().sizes.begin() &&
         offset + bytes <= std::prev(after)->first + std::prev(after)->second;
}

void set_accessible(bool accessible) {
  ::mprotect(arena().base, arena().used, accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

}  // namespace stand_in
