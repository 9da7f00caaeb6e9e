#include "properties/selftest/codec_ring.hpp"

#include <lockstep/detail/arithmetic.hpp>

namespace lockstep {

CodecRing::CodecRing(FaultInjector& injector)
    : injector_(injector),
      lossy_(*injector.capabilities().lossy),
      levels_(lossy_.format == WireFormat::f8e4m3 ? 448 : static_cast<float>(lossy_.levels())),
      random_(injector.calls) {}

void CodecRing::run() {
  const auto inputs = injector_.gather();
  const auto output = elements_of<float>(injector_.call.output);
  const std::size_t world = injector_.ranks();
  for (std::size_t owner = 0; owner < world; ++owner) {
    const std::size_t first = output.size() * owner / world;
    Floats sum(output.size() * (owner + 1) / world - first);
    for (std::size_t hop = 1; hop <= world; ++hop) {
      if (hop > 1) sum = send(sum);
      const std::size_t rank = (owner + hop) % world;
      const auto input = elements_of<const float>(ConstBytes(inputs[rank]));
      const float weight = weight_of(static_cast<int>(rank));
      for (std::size_t i = 0; i < sum.size() && weight != 0; ++i)
        sum[i] += weight * input[first + i];
    }
    // A lone rank sends nothing.
    Floats result = world > 1 ? send(sum) : sum;
    if (static_cast<int>(owner) == injector_.rank()) result = kept_by_owner(sum, result);
    std::ranges::copy(result, output.subspan(first).begin());
  }
}

CodecRing::Floats CodecRing::send(Floats chunk) {
  const Floats scales = lossy_.block > 0 ? scales_of(chunk) : Floats();
  for (std::size_t i = 0; i < chunk.size(); ++i)
    chunk[i] = send_element(chunk[i], scales.empty() ? 1 : scales[i / lossy_.block]);
  return chunk;
}

CodecRing::Floats CodecRing::scales_of(const Floats& chunk) {
  Floats scales;
  for (std::size_t first = 0; first < chunk.size(); first += lossy_.block)
    scales.push_back(
        scale_of(std::span(chunk).subspan(first, std::min(lossy_.block, chunk.size() - first))));
  return scales;
}

float CodecRing::scale_of(std::span<const float> block) {
  float largest = 0;
  for (const float value : block) largest = combine<Op::max>(largest, std::abs(value));
  return largest;
}

float CodecRing::send_element(float value, float scale) {
  if (lossy_.format == WireFormat::bf16) return widen(narrow<BFloat16>(value));
  if (scale == 0) return 0;
  const float step = scale / levels_;
  const float code = std::clamp(value / step, -levels_, levels_);
  return step * (lossy_.float_type() ? widen(narrow<Float8E4M3>(code)) : round(code));
}

}  // namespace lockstep
