#include "simulator/runtime/operations.hpp"

#include <algorithm>
#include <cstring>

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// Queues one operation on a stream, behind `after`.
struct Performer {
  Call& call;
  Stream& stream;
  std::vector<Ticket> after{};

  Ticket queue(Work work) {
    return enqueue(call, stream, std::move(work), std::exchange(after, {}));
  }

  void operator()(const Marker& marker) { queue(marker); }
  void operator()(const KernelCall& kernel) { queue(kernel.launch); }

  void operator()(const Setting& setting) {
    for (std::size_t row = 0; row < setting.height; ++row)
      queue(Fill{setting.to[row], setting.width, setting.value});
  }

  void operator()(const HostCall& host_call) {
    // The marker stands for all that the function follows, and so knows of.
    const Ticket marker = queue(Marker{});
    call.process.link->on_pause({marker.stream, marker.number + 1}, host_call.function);
    queue(Pause{});
  }

  /// As in CUDA, pageable memory is read at once, and a copy to it blocks the host.
  void operator()(const Transfer& transfer) {
    const auto& [to, from, width, height] = transfer;
    const bool from_pageable = is_pageable(call, from.start);
    const bool to_pageable = is_pageable(call, to.start);
    if (from_pageable && !is_device_address(to.start)) wait_for(call, {queue(Marker{})});
    std::vector<Ticket> copies;
    for (std::size_t row = 0; row < height; ++row) {
      const auto* source = static_cast<const std::byte*>(pointer_to(from[row]));
      if (from_pageable && !is_device_address(to.start)) {
        std::memmove(pointer_to(to[row]), source, width);
        continue;
      }
      Copy copy{to[row], from[row], width};
      if (from_pageable)
        copy.from = std::make_shared<std::vector<std::byte>>(source, source + width);
      if (to_pageable) copy.to = std::shared_ptr<std::vector<std::byte>>();
      copies.push_back(queue(std::move(copy)));
    }
    if (!to_pageable || copies.empty()) return;
    const std::string bytes = wait_for(call, {copies.back()}, copies);
    for (std::size_t row = 0; row < height; ++row)
      std::memcpy(pointer_to(to[row]), &bytes[row * width], width);
  }
};

/// Rows with no gaps between them become one.
void join_rows(std::size_t& width, std::size_t& height, std::initializer_list<Rows> ends) {
  if (std::ranges::all_of(ends, [&](const Rows& rows) { return rows.pitch == width; }))
    width *= std::exchange(height, 1);
}

/// Returns whether the rows are in memory that the GPUs can reach.
bool check_rows(Call& call, const Rows& rows, std::size_t width, std::size_t height) {
  require(rows.start != 0);
  require(height == 1 || rows.pitch >= width, cudaErrorInvalidPitchValue);
  const std::optional<Region> region = region_at(call, rows.start);
  require(region || !is_device_address(rows.start));
  if (!region) return false;
  const std::size_t room = region->start + region->bytes - rows.start;
  require(width <= room && (height == 1 || height - 1 <= (room - width) / rows.pitch));
  return true;
}

}  // namespace

void submit(Call& call, Stream& stream, Operation operation) {
  check_usable(call, stream);
  if (stream.capture) return capture(stream, std::move(operation));
  perform(call, stream, operation, {});
}

void perform(Call& call, Stream& stream, const Operation& operation, std::vector<Ticket> after) {
  std::visit(Performer{call, stream, std::move(after)}, operation);
}

Transfer checked_transfer(Call& call, Transfer transfer, cudaMemcpyKind kind) {
  auto& [to, from, width, height] = transfer;
  require(kind >= cudaMemcpyHostToHost && kind <= cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  // CUDA goes by the addresses, but it refuses pageable memory that is said to be a GPU's.
  const bool to_gpu = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_gpu = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  require(check_rows(call, to, width, height) || !to_gpu);
  require(check_rows(call, from, width, height) || !from_gpu);
  join_rows(width, height, {to, from});
  return transfer;
}

Setting checked_setting(Call& call, Setting setting) {
  require(check_rows(call, setting.to, setting.width, setting.height));
  join_rows(setting.width, setting.height, {setting.to});
  return setting;
}

}  // namespace lockstep::sim
