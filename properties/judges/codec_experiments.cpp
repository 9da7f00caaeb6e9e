#include "properties/judges/codec_experiments.hpp"

#include "properties/cases/lossy_cases.hpp"

namespace lockstep {

namespace {

constexpr int runs_to_be_sure = 3;

}  // namespace

const Sample* CodecExperiments::Result::wrong_sample(int world_rank, std::size_t element) const {
  if (!wrong || wrong->world_rank != world_rank) return nullptr;
  const auto found = std::ranges::find(wrong->mismatch.samples, element, &Sample::element);
  return found == wrong->mismatch.samples.end() ? nullptr : &*found;
}

bool CodecExperiments::Result::is_right_at(int world_rank, std::size_t element) const {
  if (!wrong || wrong->world_rank != world_rank) return passes;
  const Mismatch& mismatch = wrong->mismatch;
  return wrong_sample(world_rank, element) == nullptr &&
         (mismatch.count == mismatch.samples.size() || mismatch.samples.back().element > element);
}

CodecExperiments::CodecExperiments(int ranks, const Call& call, const Probe& probe)
    : ranks_(ranks),
      base_{.collective = call.collective,
            .type = call.type,
            .op = call.op,
            .in_place = call.in_place,
            .seed = call.seed,
            .repeat = static_cast<std::size_t>(std::clamp(ranks, 4, 16)),
            .machine_seed = call.machine_seed,
            .lossy = call.lossy,
            .exponent = std::min(4, ordinary_exponents(*call.lossy, ranks).max)},
      probe_(probe) {}

Call CodecExperiments::call(Family family, double blocks) const {
  Call made = base_;
  made.family = family;
  const auto chunk =
      static_cast<std::size_t>(blocks * static_cast<double>(pattern_length(*base_.lossy)));
  made.count =
      chunk * static_cast<std::size_t>(ranks_) / larger_buffer_chunks(made.collective, ranks_);
  return made;
}

Call CodecExperiments::single_call(Family family, std::size_t count) const {
  Call made = call(family);
  made.count = count;
  made.repeat = 1;
  return made;
}

CodecExperiments::Result CodecExperiments::run(std::vector<Call> calls) const {
  Result result{.tried = {ranks_, std::move(calls)}};
  const std::optional<Verdict> verdict = probe_(result.tried);
  if (!verdict) return result;
  result.wrong = verdict->wrong;
  // This includes a result that is only a warning, because of its magnitude.
  result.fails = std::ranges::any_of(verdict->symptoms, [](const Symptom& symptom) {
    return symptom.property == Property::result && symptom.wrong_elements > 0 &&
           symptom.cause != Cause::flushed_subnormal;
  });
  result.passes = !result.fails && verdict->checked.contains(Property::result);
  for (const ErrorSums& errors : verdict->errors)
    result.worst_share = std::max(result.worst_share, errors.worst_share);
  return result;
}

bool CodecExperiments::clearly_passes(const Call& call) const {
  // Rounding to nearest uses at most half of the bound.
  constexpr double max_share = 0.55;
  Call longer = call;
  longer.repeat *= runs_to_be_sure;
  const Result result = run({longer});
  return result.passes && result.worst_share <= max_share;
}

bool CodecExperiments::clearly_fails(const Call& call) const {
  Call next = call;
  for (int i = 0; i < runs_to_be_sure; ++i, next.seed += next.repeat) {
    if (!run({next}).fails) return false;
  }
  return true;
}

}  // namespace lockstep
