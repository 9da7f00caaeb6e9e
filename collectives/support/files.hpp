#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// Returns the whole file. Throws UsageError if it cannot be read or is larger than `max_bytes`.
std::string read_file(const std::string& path, std::uint64_t max_bytes);

/// Like `read_file`, but removes a byte-order mark, and converts the text to UTF-8 if the mark says
/// that it is UTF-16. Throws UsageError for invalid UTF-16, and for a file that has no mark and has
/// a NUL among its first two bytes.
std::string read_text_file(const std::string& path, std::uint64_t max_bytes);

/// Creates the parent folder if it is missing, and throws UsageError if no file could be written at
/// `path`. Call it before long work, so that no result is lost to a mistyped path.
void require_writable(const std::string& path);

/// Replaces the file atomically: a reader sees the old contents or the new, never a part of them.
/// Throws EnvironmentError on failure.
void write_file(const std::string& path, std::string_view contents);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Returns the message for the current value of `errno`.
std::string last_error();

}  // namespace lockstep
