#include "collectives/kernels/shared_stages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fmt/core.h>

#include "collectives/support/files.hpp"

namespace lockstep {
namespace {

[[noreturn]] void fail_to_share() {
  throw EnvironmentError("cannot share memory: " + last_error());
}

/// Without a file, the memory is anonymous.
std::byte* map_file(const Descriptor& file, std::size_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | (file ? 0 : MAP_ANONYMOUS), file.get(), 0);
  if (start == MAP_FAILED) fail_to_share();
  return static_cast<std::byte*>(start);
}

}  // namespace

SharedStages::SharedStages(int world, const std::string& path) : world_(world) {
  const std::size_t bytes = static_cast<std::size_t>((world + 1) * kernel::slots) * slot_bytes;
  Descriptor file;
  if (!path.empty()) {
    file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file) fail_to_share();
    // Reserve the space now. Otherwise a full disk would crash the kernel, which would be blamed.
    errno = ::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
    if (errno != 0) fail_to_share();
  }
  mapping_ = {map_file(file, bytes), bytes};
}

SharedStages::~SharedStages() { ::munmap(mapping_.data(), mapping_.size()); }

/// The file has no name, because /dev/shm is often too small in a container.
std::shared_ptr<std::byte[]> allocate_shareable(std::size_t bytes, SharedHandle& handle) {
  const auto file = std::make_shared<Descriptor>(::memfd_create("lockstep", MFD_CLOEXEC));
  if (!*file || ::ftruncate(file->get(), static_cast<off_t>(bytes)) != 0) fail_to_share();
  handle = {::getpid(), file->get(), map_file(*file, bytes)};
  return {handle.address, [file, bytes](std::byte* start) { ::munmap(start, bytes); }};
}

std::shared_ptr<std::byte[]> map_shared(const SharedHandle& handle, std::size_t bytes) {
  // Threads use the owner's own addresses, or ThreadSanitizer would not see their races.
  if (handle.process == ::getpid()) return {handle.address, [](std::byte*) {}};
  const std::string path = fmt::format("/proc/{}/fd/{}", handle.process, handle.descriptor);
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) fail_to_share();
  return {map_file(file, bytes), [bytes](std::byte* start) { ::munmap(start, bytes); }};
}

}  // namespace lockstep
