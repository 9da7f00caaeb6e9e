#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// The whole file. Throws UsageError if it cannot be read or is larger than `most_bytes`.
std::string read_file(const std::string& path, std::uint64_t most_bytes);

/// As `read_file`, in UTF-8 with no byte-order mark, though the file may be UTF-16.
std::string read_text_file(const std::string& path, std::uint64_t most_bytes);

/// Makes the folder if need be, and throws UsageError if no file could be written at `path`.
/// Call it before long work, so that no result is lost to a mistyped path.
void require_writable(const std::string& path);

/// A reader sees the old file or the new one, never a part. Throws EnvironmentError.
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

/// What `errno` says.
std::string last_error();

}  // namespace lockstep
