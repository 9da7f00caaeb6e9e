#include "collectives/support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <filesystem>
#include <utility>

#include <fmt/core.h>
#include <utf8.h>

#include "collectives/support/errors.hpp"
#include "collectives/support/text.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// Converts UTF-16 in the given byte order to UTF-8. `path` names the file in the error message.
std::string utf16_to_utf8(std::string_view bytes, std::endian order, const std::string& path) {
  const bool big = order == std::endian::big;
  const auto invalid = [&] {
    return UsageError(
        fmt::format("{}: cannot read it as UTF-16{}; save it as UTF-8", path, big ? "BE" : "LE"));
  };
  if (bytes.size() % 2 != 0) throw invalid();
  std::u16string units(bytes.size() / 2, u'\0');
  for (std::size_t i = 0; i < units.size(); ++i) {
    const auto high = static_cast<unsigned char>(bytes[2 * i + (big ? 0 : 1)]);
    const auto low = static_cast<unsigned char>(bytes[2 * i + (big ? 1 : 0)]);
    units[i] = static_cast<char16_t>(high << 8 | low);
  }
  try {
    return utf8::utf16to8(std::u16string_view(units));
  } catch (const utf8::invalid_utf16&) {
    throw invalid();
  }
}

bool write_all(const Descriptor& file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = ::write(file.get(), contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    contents.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  return true;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Whether `path` is a device or a pipe, such as /dev/stdout, which must be written to and not
/// replaced.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path == "/dev/stdout" || path == "/dev/stderr";
}

/// Writes an unnamed temporary file and then links it at `path`, so that a process that is killed
/// midway leaves no partial file. Writes `path` directly where the file system cannot do that.
bool write_new_file(const fs::path& path, std::string_view contents) {
  constexpr mode_t mode = 0666;
  Descriptor file(::open(folder_of(path).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file) {
    if (!write_all(file, contents) || ::fsync(file.get()) != 0) return false;
    const std::string unnamed = fmt::format("/proc/self/fd/{}", file.get());
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      return true;
    }
  }
  file = Descriptor(::open(path.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, mode));
  return file && write_all(file, contents) && ::fsync(file.get()) == 0;
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string last_error() { return std::generic_category().message(errno); }

std::string read_file(const std::string& path, std::uint64_t max_bytes) {
  const auto unreadable = [&] {
    return UsageError(fmt::format("cannot read '{}': {}", path, last_error()));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw unreadable();
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (std::max<std::uint64_t>(static_cast<std::uint64_t>(status.st_size), contents.size()) <=
         max_bytes) {
    contents.reserve(static_cast<std::size_t>(status.st_size));
    const ssize_t length = ::read(file.get(), block.data(), block.size());
    if (length == 0) return contents;
    if (length < 0 && errno != EINTR) throw unreadable();
    if (length > 0) contents.append(block.data(), static_cast<std::size_t>(length));
  }
  throw UsageError(fmt::format("'{}' is larger than the limit of {}", path, byte_size(max_bytes)));
}

std::string read_text_file(const std::string& path, std::uint64_t max_bytes) {
  std::string text = read_file(path, max_bytes);
  // A file that was emptied while a program wrote to it, as by logrotate, starts with a run of
  // NULs.
  if (const std::size_t hole = text.find_first_not_of('\0'); hole >= 4 && hole < text.size())
    text.erase(0, hole);
  if (text.starts_with("\xfe\xff")) {
    text = utf16_to_utf8(text, std::endian::big, path);
  } else if (text.starts_with("\xff\xfe")) {
    text = utf16_to_utf8(text, std::endian::little, path);
  } else if (text.find('\0') < 2) {
    // A NUL further on is left to the caller, because a log may hold a few and still be useful.
    throw UsageError(fmt::format(
        "{}: has a NUL byte at its start, so it is binary, or UTF-16 with no byte-order mark; "
        "save it as UTF-8",
        path));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

void require_writable(const std::string& path) {
  if (is_stream(path)) return;
  std::error_code error;
  if (fs::is_directory(path, error) || !fs::path(path).has_filename()) {
    throw UsageError(fmt::format("cannot write '{}': name a file, not a folder", path));
  }
  const fs::path folder = folder_of(path);
  fs::create_directories(folder, error);
  if (error || ::access(folder.c_str(), W_OK | X_OK) != 0) {
    throw UsageError(
        fmt::format("cannot write '{}': {}", path, error ? error.message() : last_error()));
  }
}

void write_file(const std::string& path, std::string_view contents) {
  const auto failure = [&](const std::string& reason) {
    return EnvironmentError(fmt::format("cannot write '{}': {}", path, reason));
  };
  if (is_stream(path)) {
    std::fflush(nullptr);
    const Descriptor stream(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream || !write_all(stream, contents)) throw failure(last_error());
    return;
  }
  std::error_code error;
  fs::create_directories(folder_of(path), error);
  if (error) throw failure(error.message());
  // Follow symbolic links, so that the rename does not replace a link.
  fs::path target = fs::weakly_canonical(path, error);
  if (error) target = path;
  const fs::path staged = folder_of(target) / fmt::format(".lockstep-{}.tmp", ::getpid());
  if (!write_new_file(staged, contents) || ::rename(staged.c_str(), target.c_str()) != 0) {
    const std::string reason = last_error();
    fs::remove(staged, error);
    throw failure(reason);
  }
}

}  // namespace lockstep
