// Compressed all-reduces with one fault each, and a few with none.

#include <utility>

#include <lockstep/detail/arithmetic.hpp>

#include "properties/selftest/codec_ring.hpp"

namespace lockstep {
namespace {

constexpr Lossy int8_blocks{WireFormat::int8, 32};
constexpr Lossy int4_blocks{WireFormat::int4, 32};

template <class Codec>
void run_codec(FaultInjector& injector) {
  Codec(injector).run();
}

struct OwnerKeepsExact : CodecRing {
  using CodecRing::CodecRing;
  Floats kept_by_owner(const Floats& sum, Floats /*decoded*/) override { return sum; }
};

struct DividesByZeroScale : CodecRing {
  using CodecRing::CodecRing;
  float send_element(float value, float scale) override {
    return round(value / scale * levels_) * (scale / levels_);
  }
};

struct MaxWithoutAbs : CodecRing {
  using CodecRing::CodecRing;
  float scale_of(std::span<const float> block) override {
    float largest = 0;
    for (const float value : block) largest = combine<Op::max>(largest, value);
    return largest;
  }
};

struct CodeWraps : CodecRing {
  explicit CodeWraps(FaultInjector& injector) : CodecRing(injector) { levels_ = 128; }
  float round(float code) override { return code > 127.5F ? -128 : CodecRing::round(code); }
};

struct DropsShortBlock : CodecRing {
  using CodecRing::CodecRing;
  float scale_of(std::span<const float> block) override {
    return block.size() < lossy_.block ? 0 : CodecRing::scale_of(block);
  }
};

struct KeepsLastCallsScales : CodecRing {
  using CodecRing::CodecRing;
  float scale_of(std::span<const float> block) override {
    // The scales are stored in the order in which a call needs them.
    std::vector<std::byte>& stored = injector_.retained;
    const float fresh = CodecRing::scale_of(block);
    const std::size_t at = sizeof(float) * blocks_++;
    const bool is_new = stored.size() <= at;
    if (is_new) stored.resize(at + sizeof(float));
    float& slot = elements_of<float>(std::span(stored).subspan(at))[0];
    const float old = std::exchange(slot, fresh);
    return is_new ? fresh : old;
  }
  std::size_t blocks_ = 0;
};

struct UsesNeighboursScale : CodecRing {
  using CodecRing::CodecRing;
  Floats send(Floats chunk) override {
    const Floats scales = scales_of(chunk);
    chunk = CodecRing::send(chunk);
    for (std::size_t i = lossy_.block; i < chunk.size(); ++i) {
      const std::size_t block = i / lossy_.block;
      if (scales[block] != 0) chunk[i] *= scales[block - 1] / scales[block];
    }
    return chunk;
  }
};

struct OneScaleForAChunk : CodecRing {
  using CodecRing::CodecRing;
  Floats scales_of(const Floats& chunk) override {
    Floats scales = CodecRing::scales_of(chunk);
    std::ranges::fill(scales, scale_of(chunk));
    return scales;
  }
};

struct ScalesByHalfTheBlock : CodecRing {
  using CodecRing::CodecRing;
  float scale_of(std::span<const float> block) override {
    return CodecRing::scale_of(block.first(std::min(block.size(), lossy_.block / 2)));
  }
};

/// It maps each block's range onto the codes, so that a zero need not stay a zero.
struct WithOffset : CodecRing {
  using CodecRing::CodecRing;
  Floats send(Floats chunk) override {
    for (std::size_t first = 0; first < chunk.size(); first += lossy_.block) {
      const auto block =
          std::span(chunk).subspan(first, std::min(lossy_.block, chunk.size() - first));
      float low = block[0];
      float high = block[0];
      for (const float value : block) {
        low = combine<Op::min>(low, value);
        high = combine<Op::max>(high, value);
      }
      if (needs_no_codes(low, high)) continue;
      const float step = (high - low) / 255;
      for (float& value : block) value = low + step * round((value - low) / step);
    }
    return chunk;
  }
  virtual bool needs_no_codes(float low, float high) { return low == high; }
};

struct DividesByZeroRange : WithOffset {
  using WithOffset::WithOffset;
  bool needs_no_codes(float low, float high) override { return low == 0 && high == 0; }
};

struct LosesOneOfEight : CodecRing {
  using CodecRing::CodecRing;
  float weight_of(int rank) override { return rank == 7 ? 0 : 1; }
};

struct AddsRankOneTwice : CodecRing {
  using CodecRing::CodecRing;
  float weight_of(int rank) override { return rank == 1 ? 2 : 1; }
};

/// On two ranks, a gain of 0.4 is close enough to a half to be mistaken for an average.
struct HasWrongGain : CodecRing {
  using CodecRing::CodecRing;
  float weight_of(int /*rank*/) override { return 0.4F; }
};

struct Averages : CodecRing {
  using CodecRing::CodecRing;
  float weight_of(int /*rank*/) override { return 1 / static_cast<float>(injector_.ranks()); }
};

struct SwapsNibbles : CodecRing {
  using CodecRing::CodecRing;
  Floats send(Floats chunk) override {
    for (std::size_t i = 0; i + 1 < chunk.size(); i += 2) std::swap(chunk[i], chunk[i + 1]);
    return CodecRing::send(chunk);
  }
};

struct SendsFourBits : CodecRing {
  explicit SendsFourBits(FaultInjector& injector) : CodecRing(injector) { levels_ = 7; }
};

struct Truncates : CodecRing {
  using CodecRing::CodecRing;
  float round(float code) override { return std::trunc(code); }
};

struct HidesNan : CodecRing {
  using CodecRing::CodecRing;
  Floats send(Floats chunk) override {
    std::ranges::replace_if(
        chunk, [](float value) { return std::isnan(value); }, 0);
    return CodecRing::send(chunk);
  }
};

struct StepInHalf : CodecRing {
  using CodecRing::CodecRing;
  float scale_of(std::span<const float> block) override {
    return levels_ * widen(narrow<Half>(CodecRing::scale_of(block) / levels_));
  }
};

struct RoundsStochastically : CodecRing {
  using CodecRing::CodecRing;
  float round(float code) override { return static_cast<float>(std::floor(code + random_.unit())); }
};

}  // namespace

std::vector<InjectedFault> codec_faults() {
  using enum Property;
  constexpr Severity warning = Severity::warning;
  return {
      {{"codec-owner-keeps-exact", "a chunk's owner keeps its unrounded sum", replica_identity,
        "ranks-differ"},
       run_codec<OwnerKeepsExact>,
       int8_blocks},
      {{"codec-zero-scale", "divides by the scale of a block of zeros", result, "zero-block"},
       run_codec<DividesByZeroScale>,
       int8_blocks},
      {{"codec-max-without-abs", "scales by the largest value, not magnitude", result,
        "sign-dependent", "fails on negative"},
       run_codec<MaxWithoutAbs>,
       int8_blocks},
      {{"codec-code-wraps", "maps the largest value to 128, which wraps round", result,
        "sign-dependent", "fails on positive"},
       run_codec<CodeWraps>,
       int8_blocks},
      {{"codec-drops-short-block", "sends only whole blocks", result, "short-block"},
       run_codec<DropsShortBlock>,
       int8_blocks},
      {{"codec-stale-scale", "uses the scales of the call before", result, "stale-scale"},
       run_codec<KeepsLastCallsScales>,
       int8_blocks},
      {{"codec-neighbours-scale", "decodes with the scale of the block before", result,
        "wrong-scale"},
       run_codec<UsesNeighboursScale>,
       int8_blocks},
      {{"codec-one-scale", "has one scale for a whole chunk", result, "wrong-scale"},
       run_codec<OneScaleForAChunk>,
       int8_blocks},
      {{"codec-half-block-max", "takes the scale from half of each block", result,
        "clipped-outlier"},
       run_codec<ScalesByHalfTheBlock>,
       int8_blocks},
      {{"codec-zero-range", "divides by the range of a constant block", result, "constant-block"},
       run_codec<DividesByZeroRange>,
       int8_blocks},
      {{"codec-loses-rank", "loses the last of 8 ranks, in 4 bits", result, "missing-input",
        "rank 7 is missing"},
       run_codec<LosesOneOfEight>,
       int4_blocks},
      {{"codec-doubles-rank", "adds one rank twice, in 4 bits", result, "doubled-input",
        "rank 1 is counted twice"},
       run_codec<AddsRankOneTwice>,
       int4_blocks},
      {{"codec-wrong-gain", "makes all values 0.4 times as large", result, "wrong-gain",
        "times the right result"},
       run_codec<HasWrongGain>,
       Lossy{WireFormat::f8e4m3, 32}},
      {{"codec-averages", "gives the mean for a sum, in 4 bits", result, "wrong-operator", "avg"},
       run_codec<Averages>,
       int4_blocks},
      {Planted{"codec-swaps-nibbles", "swaps the two values in each byte", result}
           .with_other_causes({"misplaced-data"}),
       run_codec<SwapsNibbles>, int4_blocks},
      {{.name = "codec-too-coarse",
        .summary = "declares 8 bits, and uses 4",
        .property = result,
        .cause = "lost-precision",
        .evidence = "--lossy int4:32"},
       run_codec<SendsFourBits>,
       int8_blocks},
      {{"codec-truncates", "rounds toward zero", result, "biased-rounding", "toward zero", warning},
       run_codec<Truncates>,
       int8_blocks},
      {{"codec-hides-nan", "sends a NaN as zero", result, "lost-nan", "", warning},
       run_codec<HidesNan>,
       int8_blocks},
      {Planted{"codec-scale-in-f16", "keeps its scales in f16", result, "values-too-small", "",
               warning}
           .with_other_causes({"values-too-large"}),
       run_codec<StepInHalf>, int8_blocks}};
}

const std::vector<InjectedFault>& sound_codecs() {
  const auto sound = [](const char* name, void (*run)(FaultInjector&), const Lossy& lossy) {
    return InjectedFault{{name, "", Property::result}, run, lossy};
  };
  static const std::vector<InjectedFault> all{
      sound("sound-int8", run_codec<CodecRing>, int8_blocks),
      sound("sound-int8-offset", run_codec<WithOffset>, int8_blocks),
      sound("sound-int4-stochastic", run_codec<RoundsStochastically>, int4_blocks),
      sound("sound-f8e4m3", run_codec<CodecRing>, {WireFormat::f8e4m3, 128}),
      sound("sound-bf16", run_codec<CodecRing>, {WireFormat::bf16})};
  return all;
}

}  // namespace lockstep
