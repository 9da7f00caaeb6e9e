#include "trainers/files/safetensors.hpp"

#include <bit>
#include <cstring>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/reduce/reduce.hpp"
#include "collectives/support/files.hpp"
#include "collectives/support/json_field.hpp"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::uint64_t max_tensor_file_bytes = std::uint64_t{2} << 30;
constexpr std::uint64_t max_header_bytes = 16 << 20;

std::vector<std::string> file_dtypes() {
  std::vector<std::string> names = names_of(every<DType>());
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    if (name.starts_with("F8")) name.insert(2, "_");
  }
  return names;
}

double integer_at(const std::byte* bytes, DType dtype) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size_of(dtype));
  if (is_unsigned(dtype)) return static_cast<double>(bits);
  const std::size_t spare = 64 - 8 * size_of(dtype);
  return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
}

}  // namespace

std::string describe(const Dimensions& shape) {
  std::vector<std::string> sizes;
  for (const std::size_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + joined(sizes) + "]";
}

TensorFile TensorFile::read(const std::string& path) {
  TensorFile file;
  file.path_ = path;
  file.data_ = read_file(path, max_tensor_file_bytes);
  std::uint64_t length = 0;
  if (file.data_.size() >= sizeof length) std::memcpy(&length, file.data_.data(), sizeof length);
  if (file.data_.starts_with("version https://git-lfs")) {
    throw UsageError(path + ": is a Git LFS pointer, not the tensors; run git lfs pull");
  }
  if (length == 0 || length > max_header_bytes || length > file.data_.size() - sizeof length) {
    throw UsageError(
        fmt::format("{}: not a safetensors file, or cut short: it has {} and claims a header of {}",
                    path, counted(file.data_.size(), "byte"), with_commas(length)));
  }
  const auto header = JsonField::parse(std::string_view(file.data_).substr(sizeof length, length),
                                       path + " (header)");
  file.data_.erase(0, sizeof length + length);

  const std::vector<std::string> dtypes = file_dtypes();
  std::map<std::size_t, std::string> by_start;
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") {
      const auto pairs = header.find(name);
      if (!pairs) continue;
      for (const std::string& key : pairs->keys()) file.metadata[key] = (*pairs)[key].text();
      continue;
    }
    const JsonField field = header[name];
    const std::string dtype = field["dtype"].text();
    const auto known = std::find(dtypes.begin(), dtypes.end(), dtype);
    if (known == dtypes.end()) field["dtype"].fail(unknown_word("type", dtype, dtypes));
    Entry entry{static_cast<DType>(known - dtypes.begin()),
                {},
                field["data_offsets"].at(0).whole(0, UINT64_MAX),
                field["data_offsets"].at(1).whole(0, UINT64_MAX)};
    // A double is used because an integer product could wrap around.
    auto bytes = static_cast<double>(size_of(entry.dtype));
    for (const JsonField& size : field["shape"].items()) {
      entry.shape.push_back(size.whole(0, UINT64_MAX));
      bytes *= static_cast<double>(entry.shape.back());
    }
    if (entry.end > file.data_.size()) {
      file.fail(name, fmt::format("its data_offsets end at {}, but the file holds {} of data; is "
                                  "it cut short?",
                                  entry.end, counted(file.data_.size(), "byte")));
    }
    if (entry.begin > entry.end || static_cast<double>(entry.end - entry.begin) != bytes) {
      file.fail(name,
                fmt::format("shape {} in {} needs {:g} bytes, but its data_offsets are {} to {}",
                            describe(entry.shape), dtype, bytes, entry.begin, entry.end));
    }
    if (bytes > 0 && !by_start.emplace(entry.begin, name).second) {
      file.fail(name, "its data_offsets overlap those of " + by_start[entry.begin]);
    }
    file.entries_.emplace(name, std::move(entry));
  }
  const std::string* before = nullptr;
  for (const auto& [start, name] : by_start) {
    if (before != nullptr && file.entry(*before).end > start) {
      file.fail(name, "its data_offsets overlap those of " + *before);
    }
    before = &name;
  }
  return file;
}

void TensorFile::write(const std::string& path) const {
  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  const std::vector<std::string> dtypes = file_dtypes();
  for (const auto& [name, entry] : entries_) {
    header[name] = {{"dtype", dtypes[static_cast<std::size_t>(entry.dtype)]},
                    {"shape", entry.shape},
                    {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');
  const std::uint64_t length = text.size();
  write_file(path,
             std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data_);
}

void TensorFile::add(const std::string& name, DType dtype, const Dimensions& shape,
                     std::span<const double> values) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  if (is_float(dtype)) convert(dtype, bytes, DType::f64, std::as_bytes(values));
  for (std::size_t i = 0; !is_float(dtype) && i < values.size(); ++i) {
    const auto integer = static_cast<std::int64_t>(values[i]);
    std::memcpy(&bytes[i * size_of(dtype)], &integer, size_of(dtype));
  }
  entries_.emplace(name, Entry{dtype, shape, data_.size(), data_.size() + bytes.size()});
  data_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> all;
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

void TensorFile::fail(const std::string& name, const std::string& problem) const {
  throw UsageError(printable(fmt::format("{}: tensor '{}': {}", path_, name, problem)));
}

const TensorFile::Entry& TensorFile::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found != entries_.end()) return found->second;
  fail(name, "is missing" + did_you_mean(name, names()));
}

const Dimensions& TensorFile::shape(const std::string& name) const { return entry(name).shape; }

std::vector<double> TensorFile::numbers(const std::string& name, const Dimensions& shape) const {
  const Entry& found = entry(name);
  if (found.shape != shape) {
    fail(name,
         fmt::format("has shape {}, but the job needs {}", describe(found.shape), describe(shape)));
  }
  // Copy the bytes, because the tensors in a file need not be aligned.
  const auto stored = std::as_bytes(std::span(data_)).subspan(found.begin, found.end - found.begin);
  const std::vector<std::byte> bytes(stored.begin(), stored.end());
  std::vector<double> values(bytes.size() / size_of(found.dtype));
  if (is_float(found.dtype)) {
    convert(DType::f64, std::as_writable_bytes(std::span(values)), found.dtype, bytes);
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = integer_at(&bytes[i * size_of(found.dtype)], found.dtype);
    }
  }
  return values;
}

}  // namespace lockstep
