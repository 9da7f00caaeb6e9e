#include <gmock/gmock.h>

#include "properties/proof_check.hpp"
#include "properties/selftest/mutation_test.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

ProofReport prove_here(const Algorithm& algorithm, const ProofScope& scope) {
  const ScheduleSource source(algorithm);
  ProofReport report;
  prove_all(
      source.extent(), [&](const ProofOrder& order) { return carry_out(order, source); }, scope,
      report);
  return report;
}

Proof prove_shape(const Algorithm& algorithm, const Shape& shape) {
  return prove(algorithm, shape);
}

TEST(ProofCheck, ACaseIsOneWorldAndCount) {
  const ProofReport report = prove_here(ring_algorithm(), {{2, 3, 70}, {5, 1000}});
  EXPECT_EQ(report.cases, 6);
  EXPECT_EQ(report.collectives.size(), 9);
  EXPECT_EQ(report.placements.size(), 2);
  for (const auto& [obligation, status] : report.obligations)
    EXPECT_EQ(status, ProofReport::Status::proved) << name_of(obligation);
}

TEST(ProofCheck, FindsTheEdgeOfAThreshold) {
  Algorithm algorithm = tree_algorithm();
  algorithm.all_reduce = [sound = algorithm.all_reduce](Builder& b) {
    if (b.shape().count < 1'000'000) sound(b);
  };
  const Finding finding = prove_here(algorithm, {{3}}).findings.at(0);
  EXPECT_EQ(finding.tried.calls[0].count, 1'000'000);
  EXPECT_TRUE(finding.minimal);
}

TEST(ProofCheck, TriesEveryRoot) {
  Algorithm algorithm = ring_algorithm();
  algorithm.broadcast = [sound = algorithm.broadcast](Builder& b) {
    if (b.root() != 5) sound(b);
  };
  EXPECT_EQ(prove_here(algorithm, {{9}}).findings.at(0).tried.calls[0].root, 5);
}

TEST(ProofCheck, ShapesThatAreProvedSideBySideKeepTheirOwnVerdicts) {
  for (const bool in_place : {false, true}) {
    Algorithm algorithm = tree_algorithm();
    algorithm.built_in = true;
    algorithm.all_reduce = [in_place, sound = algorithm.all_reduce](Builder& b) {
      if (b.in_place() != in_place) sound(b);
    };
    const ProofReport report = prove_here(algorithm, {{200}, {3}});
    ASSERT_EQ(report.findings.size(), 1);
    EXPECT_EQ(report.findings[0].tried.calls[0].in_place, in_place);
  }
}

TEST(ProofCheck, APipelinedScheduleSkipsOnlyTheHugeCounts) {
  const Algorithm pipelined{.all_reduce = [](Builder& b) {
    for (std::size_t at = 0; at < b.input().count; at += 1024) {
      const std::size_t length = std::min<std::size_t>(1024, b.input().count - at);
      b.copy(b.output().part(at, length), b.input().part(at, length));
    }
  }};
  const ProofReport report = prove_here(pipelined, {{1}});
  EXPECT_EQ(report.incomplete_reason, "");
  EXPECT_EQ(report.cases, awkward_counts(1).size() - 1);
  EXPECT_EQ(report.skips.size(), 1);
  EXPECT_EQ(report.obligations.at(Obligation::traffic), ProofReport::Status::not_applicable);
}

TEST(ProofCheck, CountsNothingInWorldsThatTheScheduleDeclines) {
  Algorithm algorithm = ring_algorithm();
  algorithm.supports_world = [](int world) { return world == 4; };
  const ProofReport report = prove_here(algorithm, {{2, 3}});
  EXPECT_EQ(report.cases, 0);
  EXPECT_THAT(report.counts, IsEmpty());
  EXPECT_EQ(report.skips.size(), 1);
}

TEST(MutationTest, TheProverAndThePropertiesAgree) {
  const MutationScore score = run_mutation_test(600, 7, prove_shape);
  EXPECT_THAT(score.disagreements, IsEmpty());
  EXPECT_GT(score.caught, 150);
  EXPECT_GT(score.reordered, 0);
  EXPECT_GT(score.passed, 50);
}

TEST(MutationTest, ExposesAProverThatErrsEitherWay) {
  const auto lenient = [](const Algorithm& algorithm, const Shape& shape) {
    Proof proof = prove(algorithm, shape);
    if (proof.holds(Obligation::progress)) proof.flaws.clear();
    return proof;
  };
  const auto harsh = [](const Algorithm& algorithm, const Shape& shape) {
    Proof proof = prove(algorithm, shape);
    if (proof.flaws.empty()) proof.flaws = {{Obligation::provenance}};
    return proof;
  };
  EXPECT_THAT(run_mutation_test(60, 1, lenient).disagreements, Not(IsEmpty()));
  EXPECT_THAT(run_mutation_test(60, 1, harsh).disagreements, Not(IsEmpty()));
}

}  // namespace
}  // namespace lockstep
