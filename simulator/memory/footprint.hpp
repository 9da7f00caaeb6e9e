#pragma once

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "simulator/values/limits.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {

/// One owner's share of the host memory that a machine uses.
class Footprint {
 public:
  Footprint() = default;
  /// Starts another share of the same machine's memory.
  Footprint(const Footprint& other) : total_(other.total_) {}
  Footprint& operator=(const Footprint&) = delete;
  ~Footprint() { clear(); }

  void add(std::size_t bytes) {
    if (*total_ + bytes > max_host_bytes) {
      throw Refusal(
          fmt::format("simulating this would take more than {} GiB of the host's memory; "
                      "use smaller buffers or grids",
                      max_host_bytes >> 30));
    }
    *total_ += bytes;
    share_ += bytes;
  }

  void clear() { *total_ -= std::exchange(share_, 0); }

 private:
  std::shared_ptr<std::size_t> total_ = std::make_shared<std::size_t>();
  std::size_t share_ = 0;
};

}  // namespace lockstep::sim
