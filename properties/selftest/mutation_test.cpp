#include "properties/selftest/mutation_test.hpp"

#include <fmt/core.h>

#include "properties/findings/case_runner.hpp"
#include "properties/observe/thread_runner.hpp"
#include "properties/proof_check.hpp"
#include "properties/selftest/mutation.hpp"
#include "properties/selftest/schedule_faults.hpp"

namespace lockstep {
namespace {

/// Builds a case that runs `shape` on the kinds of input that the sweep uses. The case does not
/// depend on the mutation, so catching a mutant is a fair test of the properties.
Case case_for_shape(const Shape& shape, Random& random) {
  using enum DType;
  Case tried{.ranks = shape.world};
  const auto add = [&](DType dtype, Op op, Family family, std::size_t repeat) {
    tried.calls.push_back({shape.collective,
                           {dtype},
                           op,
                           shape.count,
                           shape.in_place,
                           shape.root,
                           family,
                           random.up_to(UINT32_MAX)});
    tried.calls.back().repeat = repeat;
  };
  add(f32, Op::sum, Family::exact, 2);
  add(i64, Op::sum, Family::exact, 2);
  add(u8, Op::prod, Family::exact, 1);
  add(f64, Op::max, Family::special, 1);
  if (!reduces(shape.collective)) return tried;
  add(f32, Op::sum, Family::rounding, 30);
  add(bf16, Op::sum, Family::rounding, 30);
  return tried;
}

Shape random_shape(const Algorithm& algorithm, Random& random) {
  Shape shape{.collective = random.pick(every<Collective>()),
              .world = random.between(2, 6),
              .count = 1 + random.up_to(19),
              .in_place = random.one_in(2)};
  if (random.one_in(3) || !algorithm.supports(shape)) shape.collective = Collective::all_reduce;
  if (is_rooted(shape.collective)) shape.root = random.between(0, shape.world - 1);
  return shape;
}

}  // namespace

MutationScore run_mutation_test(std::size_t mutants, std::uint64_t seed, const ProveShape& prove) {
  // The all-pairs algorithm is added because each of its ranks computes the sum by itself, so a
  // mutation can change the order of summation on one rank. No built-in algorithm works that way.
  std::vector<Algorithm> originals = built_in_algorithms();
  originals.insert(originals.end(), {hierarchical_algorithm(2), all_pairs_algorithm()});
  MutationScore score;
  for (Random random(seed); score.mutants < mutants;) {
    const Algorithm original = random.pick(originals);
    const Shape shape = random_shape(original, random);
    const auto mutant = mutate(original, shape, random);
    if (!mutant) continue;
    ++score.mutants;
    const Proof proof = prove(mutant->algorithm, shape);
    if (!proof.holds(Obligation::progress)) {
      ++score.unrunnable;
      continue;
    }

    ThreadRunner runner(mutant->algorithm);
    const Case tried = case_for_shape(shape, random);
    const std::vector<Symptom> symptoms = CaseRunner(runner, "").run(tried, {}).symptoms;
    bool agree = symptoms.empty();
    if (proof.flaws.empty()) {
      ++score.proved;
      score.passed += agree ? 1 : 0;
    } else {
      const Property broken = property_of(proof.flaws[0].obligation);
      agree = std::any_of(symptoms.begin(), symptoms.end(),
                          [&](const Symptom& symptom) { return symptom.property == broken; });
      ++score.wrong;
      score.reordered += broken == Property::replica_identity ? 1 : 0;
      score.caught += agree ? 1 : 0;
    }
    if (agree) continue;
    score.disagreements.push_back(
        fmt::format("{}; {}; the prover: {}; the properties: {}", mutant->change,
                    describe(tried.calls[0], shape.world),
                    proof.flaws.empty() ? "proved" : proof.flaws[0].message,
                    symptoms.empty() ? "passed" : symptoms[0].message));
  }
  return score;
}

}  // namespace lockstep
