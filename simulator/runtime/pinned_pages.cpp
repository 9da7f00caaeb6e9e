#include "simulator/runtime/pinned_pages.hpp"

#include <alloca.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <tuple>

#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

constexpr int read_and_write = PROT_READ | PROT_WRITE;
constexpr int private_and_blank = MAP_PRIVATE | MAP_ANONYMOUS;
constexpr int pinned_rubbish = 0xA7;

std::size_t page_bytes() { return static_cast<std::size_t>(::getpagesize()); }

struct Pages {
  Address first;
  Address end;

  Pages(Address start, std::size_t length)
      : first(start / page_bytes() * page_bytes()),
        end((start + length + page_bytes() - 1) / page_bytes() * page_bytes()) {}
  Address last() const { return end - page_bytes(); }
  void* start() const { return reinterpret_cast<void*>(first); }
  std::size_t bytes() const { return end > first ? end - first : 0; }
};

bool is_writable_and_private(const Pages& pages) {
  std::ifstream maps("/proc/self/maps");
  Address reached = pages.first;
  for (std::string line; reached < pages.end && std::getline(maps, line);) {
    Address first = 0;
    Address end = 0;
    char dash = 0;
    std::string rights;
    std::istringstream(line) >> std::hex >> first >> dash >> end >> rights;
    if (end <= reached) continue;
    if (first > reached || !rights.starts_with("rw")) return false;
    if (rights.ends_with('s')) {
      throw Refusal(
          "cudaHostRegister is not modelled for memory that processes share; "
          "share device memory with cudaIpcGetMemHandle");
    }
    reached = end;
  }
  return reached >= pages.end;
}

/// Copies the pages to a new mapping, and puts that in their place. It maps `file`, if there is
/// one.
[[gnu::noinline]] void replace(const Pages& pages, int file) {
  const int kind = file >= 0 ? MAP_SHARED : private_and_blank;
  void* copy = ::mmap(nullptr, pages.bytes(), read_and_write, kind, file,
                      file >= 0 ? static_cast<off_t>(pages.first) : 0);
  checked(copy == MAP_FAILED ? -1 : 0, "pin memory");
  std::memcpy(copy, pages.start(), pages.bytes());
  const void* moved =
      ::mremap(copy, pages.bytes(), pages.bytes(), MREMAP_MAYMOVE | MREMAP_FIXED, pages.start());
  checked(moved == MAP_FAILED ? -1 : 0, "pin memory");
}

void replace_from_afar(const Pages& pages, int file) {
  // The pages may be the caller's stack. Frames that change during the copy must lie beyond them.
  auto* gap = static_cast<volatile char*>(alloca(2 * page_bytes()));
  *gap = 0;
  if (pages.bytes() > 0) replace(pages, file);
  *gap = 0;
}

}  // namespace

PinnedPages::PinnedPages()
    : file_(
          checked(::memfd_create("pinned memory", MFD_CLOEXEC), "make a file for pinned memory")) {}

Address PinnedPages::allocate(std::size_t bytes) {
  // The kernel counts only private memory against its limits, so this is where too much is refused.
  void* start = ::mmap(nullptr, bytes, read_and_write, private_and_blank, -1, 0);
  if (start == MAP_FAILED) return 0;
  const Pages pages(reinterpret_cast<Address>(start), bytes);
  grow_to(pages.end);
  start = ::mmap(start, bytes, read_and_write, MAP_SHARED | MAP_FIXED, file(),
                 static_cast<off_t>(pages.first));
  checked(start == MAP_FAILED ? -1 : 0, "pin memory");
  std::memset(start, pinned_rubbish, bytes);
  return pages.first;
}

void PinnedPages::free(Address start, std::size_t bytes) {
  const Pages pages(start, bytes);
  std::ignore = ::mmap(pages.start(), pages.bytes(), PROT_NONE,
                       private_and_blank | MAP_FIXED | MAP_NORESERVE, -1, 0);
  discard(pages.first, pages.bytes());
}

bool PinnedPages::pin(Address start, std::size_t bytes) {
  const Pages all(start, bytes);
  Pages fresh = all;
  if (pins_.contains(all.first)) fresh.first += page_bytes();
  if (pins_.contains(all.last())) fresh.end -= page_bytes();
  if (!is_writable_and_private(fresh)) return false;
  grow_to(all.end);
  replace_from_afar(fresh, file());
  ++pins_[all.first];
  ++pins_[all.last()];
  return true;
}

void PinnedPages::unpin(Address start, std::size_t bytes) {
  const Pages all(start, bytes);
  for (const Address page : {all.first, all.last()}) {
    if (--pins_[page] == 0) pins_.erase(page);
  }
  Pages freed = all;
  if (pins_.contains(all.first)) freed.first += page_bytes();
  if (pins_.contains(all.last())) freed.end -= page_bytes();
  replace_from_afar(freed, -1);
  discard(freed.first, freed.bytes());
}

void PinnedPages::grow_to(Address end) {
  if (end <= file_bytes_) return;
  checked(::ftruncate(file(), static_cast<off_t>(end)), "pin memory");
  file_bytes_ = end;
}

void PinnedPages::discard(Address start, std::size_t bytes) {
  ::fallocate(file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
              static_cast<off_t>(bytes));
}

}  // namespace lockstep::sim
