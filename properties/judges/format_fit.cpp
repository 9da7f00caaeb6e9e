#include "properties/judges/format_fit.hpp"

#include <fmt/core.h>

#include "properties/judges/codec_experiments.hpp"

namespace lockstep {
namespace {

constexpr std::array tightest_first{WireFormat::f16,    WireFormat::bf16,   WireFormat::int8,
                                    WireFormat::f8e4m3, WireFormat::f8e5m2, WireFormat::int4};
constexpr std::size_t min_tried_block = 16;
constexpr std::size_t max_tried_block = 4096;
/// Rounding to nearest is off by up to half a step. A target that stays well below that has a finer
/// format, and a fault that this one would only hide.
constexpr double min_steps_of_real_loss = 0.35;

bool is_looser(const Lossy& fit, const Lossy& declared) {
  if (fit.format != declared.format)
    return std::ranges::find(tightest_first, fit.format) >
           std::ranges::find(tightest_first, declared.format);
  const auto reach = [](const Lossy& lossy) { return lossy.block > 0 ? lossy.block : SIZE_MAX; };
  return declared.roundings > 0 || (!fit.float_type() && reach(fit) > reach(declared));
}

class FormatTrial {
 public:
  FormatTrial(int ranks, Call failed, const Lossy& lossy, const Probe& probe)
      : ranks_(ranks),
        failed_(declared(std::move(failed), lossy)),
        experiments_(ranks, failed_, probe) {}

  /// The failed call's own count comes first, since most faults fail there at once.
  bool explains_the_errors() const {
    if (!failed_.is_lossy() || failed_.lossy->bits() >= info_of(failed_.type.dtype).bits)
      return false;
    Call own = experiments_.call(Family::dominant);
    own.count = failed_.count;
    if (!experiments_.run({own}).passes) return false;
    const auto longer = experiments_.run(Family::dominant, 8);
    const double steps = longer.worst_share * failed_.lossy->roundings_in(ranks_);
    return longer.passes && steps >= min_steps_of_real_loss && holds_among_neighbours() &&
           !experiments_.run(Family::dense, 8.5).fails &&
           !experiments_.run(Family::outliers, 8.5).fails &&
           !experiments_.run(Family::mixed, 16).fails;
  }

  /// A block that is longer than declared mixes a region of small values with one of large ones.
  bool holds_among_neighbours() const { return experiments_.run(Family::stepped, 16).passes; }

 private:
  static Call declared(Call call, const Lossy& lossy) {
    call.lossy = lossy;
    return call;
  }

  int ranks_;
  Call failed_;
  CodecExperiments experiments_;
};

}  // namespace

std::optional<Lossy> fitting_format(int ranks, const Call& failed, const Probe& probe) {
  for (const WireFormat format : tightest_first) {
    Lossy lossy{format};
    if (!FormatTrial(ranks, failed, lossy, probe).explains_the_errors()) continue;
    for (std::size_t block = min_tried_block; !lossy.float_type() && block <= max_tried_block;
         block *= 2) {
      if (!FormatTrial(ranks, failed, {format, block}, probe).holds_among_neighbours()) continue;
      lossy.block = block;
      break;
    }
    // If the declaration already allows that much, the failure is of some other kind.
    if (failed.is_lossy() && !is_looser(lossy, *failed.lossy)) return std::nullopt;
    return lossy;
  }
  return std::nullopt;
}

std::string describe_fit(const Lossy& fit) {
  return fmt::format("its errors fit {}; if it compresses on purpose, try {}", spelling_of(fit),
                     describe(fit));
}

}  // namespace lockstep
