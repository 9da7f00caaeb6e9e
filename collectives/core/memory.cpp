#include "collectives/core/memory.hpp"

#include <cstring>

#include "collectives/reduce/reduce.hpp"

namespace lockstep {
namespace {

class HostMemory final : public Memory {
 public:
  std::shared_ptr<std::byte[]> allocate(std::size_t bytes) override {
    return std::make_unique_for_overwrite<std::byte[]>(bytes);
  }

  void fill(Bytes to, ConstBytes pattern) override {
    if (pattern.size() == 1) return std::fill(to.begin(), to.end(), std::byte(pattern[0]));
    for (std::size_t at = 0; at < to.size(); at += pattern.size())
      std::memcpy(&to[at], pattern.data(), std::min(pattern.size(), to.size() - at));
  }

  ConstBytes view(ConstBytes data) override { return data; }

  std::vector<std::uint8_t> changes(ConstBytes data, std::size_t period) override {
    std::vector<std::uint8_t> changed;
    for (std::size_t at = 0; at < data.size(); at += period) {
      const std::size_t length = std::min(period, data.size() - at);
      changed.push_back(at == 0 || std::memcmp(&data[at], &data[at - period], length) != 0 ? 1 : 0);
    }
    return changed;
  }

  void copy(Bytes to, ConstBytes from) override { std::memmove(to.data(), from.data(), to.size()); }

  void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) override {
    lockstep::reduce(dtype, op, to, left, right);
  }

  void divide(DType dtype, Bytes values, int divisor) override {
    lockstep::divide(dtype, values, divisor);
  }
};

}  // namespace

Memory& host_memory() {
  static HostMemory memory;
  return memory;
}

}  // namespace lockstep
