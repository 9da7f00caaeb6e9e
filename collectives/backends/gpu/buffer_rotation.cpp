#include "collectives/backends/gpu/buffer_rotation.hpp"

namespace lockstep::gpu {

BufferRotation::BufferRotation(const Operation& own, const CallStyle& style) : own_(own) {
  const auto padded = [](std::size_t bytes) {
    return (bytes / kept_alignment + 1) * kept_alignment;
  };
  if (own.in_place) {
    const std::byte* start = std::min<const std::byte*>(own.input.data(), own.output.data());
    input_at_ = misalignment_of(start) + static_cast<std::size_t>(own.input.data() - start);
    output_at_ = misalignment_of(start) + static_cast<std::size_t>(own.output.data() - start);
  } else {
    input_at_ = misalignment_of(own.input.data());
    output_at_ = padded(input_at_ + own.input.size()) + misalignment_of(own.output.data());
  }
  stride_ = padded(std::max(input_at_ + own.input.size(), output_at_ + own.output.size()));
  const auto cache = static_cast<std::size_t>(attribute(cudaDevAttrL2CacheSize));
  const bool is_small = stride_ < 2 * cache;
  if (is_small) {
    copies_ = 2 * cache / stride_ + 2;
  } else if (style.group > 1) {
    copies_ = 2;
  } else if (style.registration != Registration::none) {
    copies_ = 1;
  }
  bytes_needed_ = is_small ? 6 * cache : copies_ * stride_;
}

void BufferRotation::place_in(Bytes pool, Stream& stream) {
  pool_ = pool.first(copies_ * stride_);
  if (pool_.empty()) return;
  stream.copy(pool_.subspan(output_at_, own_.output.size()), own_.output);
  stream.copy(pool_.subspan(input_at_, own_.input.size()), own_.input);
  stream.spread(pool_, stride_);
}

Operation BufferRotation::before_last(std::size_t calls_after) const {
  Operation turn = own_;
  if (pool_.empty()) return turn;
  const std::size_t copy = calls_after == 0 || copies_ == 1 ? 0 : 1 + calls_after % (copies_ - 1);
  const Bytes slot = pool_.subspan(copy * stride_);
  turn.input = slot.subspan(input_at_, own_.input.size());
  turn.output = slot.subspan(output_at_, own_.output.size());
  return turn;
}

}  // namespace lockstep::gpu
