#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectives/types/element.hpp"

namespace lockstep {

using Dimensions = std::vector<std::size_t>;

/// Writes a shape, such as "[16, 8]".
std::string describe(const Dimensions& shape);

/// A safetensors file of up to 2 GiB. Errors are UsageErrors that name the file and the tensor.
class TensorFile {
 public:
  TensorFile() = default;
  static TensorFile read(const std::string& path);
  void write(const std::string& path) const;

  void add(const std::string& name, DType dtype, const Dimensions& shape,
           std::span<const double> values);

  std::vector<std::string> names() const;
  const Dimensions& shape(const std::string& name) const;
  /// Returns a tensor's values as doubles, whatever its type. Throws unless it has the given shape.
  std::vector<double> numbers(const std::string& name, const Dimensions& shape) const;

  [[noreturn]] void fail(const std::string& name, const std::string& problem) const;

  std::map<std::string, std::string> metadata;

 private:
  struct Entry {
    DType dtype;
    Dimensions shape;
    std::size_t begin;  ///< An offset into `data_`.
    std::size_t end;
  };

  const Entry& entry(const std::string& name) const;

  std::string path_;
  std::map<std::string, Entry> entries_;
  std::string data_;
};

}  // namespace lockstep
