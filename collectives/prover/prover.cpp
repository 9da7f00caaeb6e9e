#include "collectives/prover/prover.hpp"

#include <fmt/core.h>

#include "collectives/prover/postcondition.hpp"
#include "collectives/prover/rendezvous.hpp"
#include "collectives/prover/step_rules.hpp"

namespace lockstep {
namespace {

Claim sent_by(const Schedule& schedule) {
  Claim sent;
  for (const Step& step : schedule.steps) {
    if (step.kind != Step::Kind::exchange) continue;
    sent.messages += step.reads;
    for (const Transfer& send : schedule.reads(step)) sent.elements += send.range.count;
  }
  return sent;
}

bool same_steps(const Schedule& a, const Schedule& b) {
  return a.scratch_count == b.scratch_count &&
         std::equal(a.steps.begin(), a.steps.end(), b.steps.begin(), b.steps.end(),
                    [](const Step& x, const Step& y) {
                      return x.kind == y.kind && x.reads == y.reads && x.writes == y.writes;
                    }) &&
         std::equal(a.operands.begin(), a.operands.end(), b.operands.begin(), b.operands.end(),
                    [](const Transfer& x, const Transfer& y) {
                      return x.peer == y.peer && x.range == y.range;
                    });
}

class ScheduleProver {
 public:
  ScheduleProver(const Algorithm& algorithm, const Shape& shape, const ProofOptions& options)
      : algorithm_(algorithm), shape_(shape), options_(options) {}

  Proof run() {
    build();
    SymbolicMemory memory(shape_, options_.operand_limit);
    if (options_.trace != nullptr) options_.trace->begin(memory);
    if (auto flaw = first_static_flaw()) {
      proof_.examined = {flaw->obligation};
      proof_.flaws = {*std::move(flaw)};
      return proof_;
    }
    proof_.examined = {Obligation::bounds, Obligation::races};
    run_unbuffered(schedules_, memory, name_, proof_, options_.trace);
    if (!proof_.flaws.empty()) return proof_;
    check_postcondition(memory, name_, proof_);
    for (const Schedule& schedule : schedules_) proof_.sent.push_back(sent_by(schedule));
    // Traffic is examined only if the values are right, because a wrong value would explain it.
    if (proof_.holds(Obligation::provenance) && (algorithm_.claim || algorithm_.steps)) {
      proof_.examined.insert(Obligation::traffic);
      if (auto flaw = traffic_flaw()) proof_.flaws.push_back(*std::move(flaw));
    }
    return proof_;
  }

 private:
  void build() {
    std::size_t operands_left = options_.operand_limit;
    for (int rank = 0; rank < shape_.world; ++rank) {
      Schedule& schedule =
          schedules_.emplace_back(algorithm_.schedule(shape_, rank, operands_left));
      // An algorithm that keeps state between calls could give the executor other steps than those
      // that are proved here, so it is asked twice.
      if (!algorithm_.built_in && !unstable_rank_ &&
          !same_steps(schedule, algorithm_.schedule(shape_, rank, operands_left))) {
        unstable_rank_ = rank;
      }
      operands_left -= schedule.operands.size();
      if (schedule.operands.size() > 1000) {
        schedule.operands.shrink_to_fit();
        schedule.steps.shrink_to_fit();
      }
    }
  }

  std::optional<Flaw> first_static_flaw() const {
    if (unstable_rank_) {
      return Flaw{Obligation::matching, Cause::unstable_schedule,
                  fmt::format("rank {} gets other steps when the algorithm is asked again; they "
                              "may depend only on the Builder",
                              *unstable_rank_)};
    }
    for (int rank = 0; rank < shape_.world; ++rank) {
      const Schedule& schedule = schedules_[static_cast<std::size_t>(rank)];
      if (auto flaw = first_step_flaw(schedule, shape_, rank, name_)) return flaw;
    }
    return std::nullopt;
  }

  std::optional<Flaw> traffic_flaw() const {
    for (int rank = 0; algorithm_.claim && rank < shape_.world; ++rank) {
      const Claim& sent = proof_.sent[static_cast<std::size_t>(rank)];
      const Claim claim = algorithm_.claim(shape_, rank);
      if (sent.elements == claim.elements && sent.messages == claim.messages) continue;
      return Flaw{Obligation::traffic, Cause::not_as_claimed,
                  fmt::format("rank {} sends {} in {}, but the algorithm claims {} in {}", rank,
                              counted(sent.elements, "element"), counted(sent.messages, "message"),
                              with_commas(claim.elements), with_commas(claim.messages))};
    }
    const std::uint64_t claimed = algorithm_.steps ? algorithm_.steps(shape_) : proof_.steps;
    const auto world = static_cast<std::size_t>(shape_.world);
    if (proof_.steps == claimed || (proof_.steps < claimed && shape_.count < world * world))
      return std::nullopt;
    return Flaw{Obligation::traffic, Cause::steps_not_as_claimed,
                fmt::format("the longest chain has {}, but the algorithm claims {}",
                            counted(proof_.steps, "exchange"), with_commas(claimed))};
  }

  const Algorithm& algorithm_;
  const Shape& shape_;
  const ProofOptions& options_;
  std::vector<Schedule> schedules_;
  std::optional<int> unstable_rank_;
  Proof proof_;
  const SiteNamer name_ = [this](Site site) {
    const Step& step = schedules_[static_cast<std::size_t>(site.rank)].steps[site.step];
    return fmt::format("{} (rank {}, step {})", describe(step.source), site.rank, site.step + 1);
  };
};

}  // namespace

Proof prove(const Algorithm& algorithm, const Shape& shape, const ProofOptions& options) {
  if (!algorithm.supports(shape)) return {.status = Proof::Status::unsupported};
  try {
    return ScheduleProver(algorithm, shape, options).run();
  } catch (const TooManySteps&) {
    return {.status = Proof::Status::too_large};
  }
}

}  // namespace lockstep
