#include "harness/worker/python/staged_buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

namespace lockstep {

StagedBuffer::StagedBuffer(int rank)
    : file_(::memfd_create("lockstep-buffer", MFD_CLOEXEC)),
      memory_(file_.get()),
      between_(static_cast<std::byte>(0x41 + rank % 23)) {
  if (!file_) throw EnvironmentError("cannot make shared memory: " + last_error());
}

void StagedBuffer::write(ConstBytes data, const Shape& shape) {
  shape_ = shape;
  const std::size_t size = shape.element_bytes;
  const std::size_t bytes = data.empty() ? 0 : (data.size() - size) * shape.stride + size;
  span_ = memory_.place(bytes, shape.at_back ? Edge::back : Edge::front, shape.offset * size);
  if (shape.stride == 1) return host_memory().copy(span_, data);
  std::ranges::fill(span_, between_);
  for (std::size_t at = 0; at < data.size(); at += size)
    std::memcpy(&span_[at * shape.stride], &data[at], size);
}

void StagedBuffer::read(Bytes data) const {
  if (shape_.stride == 1) return host_memory().copy(data, span_);
  for (std::size_t at = 0; at < data.size(); at += shape_.element_bytes)
    std::memcpy(&data[at], &span_[at * shape_.stride], shape_.element_bytes);
}

std::optional<std::size_t> StagedBuffer::first_change(ConstBytes data) const {
  if (std::memcmp(data.data(), span_.data(), data.size()) == 0) return std::nullopt;
  const auto changed = std::ranges::mismatch(data, span_).in1;
  return static_cast<std::size_t>(changed - data.begin()) / shape_.element_bytes;
}

std::string StagedBuffer::damage(std::string_view name) const {
  if (const auto offset = memory_.damage())
    return "wrote " + describe_place(*offset, memory_.size(), name);
  const std::size_t step = shape_.stride * shape_.element_bytes;
  for (std::size_t at = 0; shape_.stride > 1 && at < span_.size(); ++at) {
    if (at % step < shape_.element_bytes || span_[at] == between_) continue;
    return fmt::format("overwrote the data that lies between elements {} and {} of the view",
                       with_commas(at / step), with_commas(at / step + 1));
  }
  return "";
}

}  // namespace lockstep
