// The properties on threads of this process, with faults that neither hang nor crash.

#include "properties/check.hpp"

#include <gmock/gmock.h>

#include "properties/observe/thread_runner.hpp"
#include "properties/selftest/audit.hpp"
#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

CheckReport check_injected_fault(const InjectedFault& injected_fault,
                                 const Scope& scope = {.worlds = {1, 2, 3}}) {
  ThreadRunner runner(ring_algorithm(), [&](Communicator& sound) {
    return std::make_unique<FaultInjector>(sound, injected_fault);
  });
  CheckReport report;
  check(runner, scope, report);
  return report;
}

TEST(Check, PassesTheBuiltInsAndRunsJustTheCasesAskedFor) {
  for (const Algorithm& algorithm : built_in_algorithms()) {
    ThreadRunner runner(algorithm);
    CheckReport report;
    check(runner, {.worlds = {1, 2, 5, 12}, .cases = 700}, report);
    EXPECT_THAT(report.findings, IsEmpty()) << algorithm.name;
    EXPECT_EQ(report.cases, 700);
    EXPECT_EQ(report.properties[Property::traffic].cases, 700);
    EXPECT_FALSE(report.coverage.whole_sweep);
  }
}

TEST(Check, CoversEveryTypeOperatorAndProperty) {
  ThreadRunner runner(ring_algorithm());
  CheckReport report;
  check(runner, {.worlds = {3}}, report);
  EXPECT_EQ(report.coverage.types.size(), 14);
  EXPECT_EQ(report.coverage.ops.size(), 5);
  EXPECT_EQ(report.coverage.collectives.size(), 9);
  EXPECT_THAT(report.coverage.counts, testing::IsSupersetOf({0, 1, 2, 3, 4, 1023, 1024, 1025}));
  EXPECT_GT(report.coverage.largest_bytes, 8 << 20);
  EXPECT_GT(report.coverage.longest_run, 1 << 16);
  EXPECT_TRUE(report.coverage.whole_sweep);
  for (const Property property : every<Property>())
    EXPECT_GT(report.properties[property].cases, 0) << name_of(property);
}

TEST(Check, ShrinksExplainsAndReportsOneFaultOnce) {
  const CheckReport report = check_injected_fault(find_injected_fault("lost-tail"));
  ASSERT_EQ(report.findings.size(), 1);
  const Finding& finding = report.findings[0];
  EXPECT_EQ(describe(finding.tried)[0], "all_reduce  f32 sum  2 ranks  1 element  out of place");
  EXPECT_THAT(finding.symptom.message, HasSubstr("the input of rank 1 is missing"));
  EXPECT_THAT(finding.failing_counts, ElementsAre(3, 5));
  EXPECT_THAT(finding.passing_counts, ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(finding.worlds, ElementsAre(2, 3));
  EXPECT_GT(finding.failures, 100);
}

TEST(Check, DoesNotCallALostInputAnOverflow) {
  // With these seeds, the fault first shows where an integer overflows.
  for (const auto& [world, seed] : {std::pair{2, 21U}, {4, 13U}}) {
    const CheckReport report = check_injected_fault(find_injected_fault("lost-tail"),
                                                    {.worlds = {world}, .seed = seed, .cases = 60});
    ASSERT_EQ(report.findings.size(), 1);
    EXPECT_EQ(report.findings[0].symptom.severity, Severity::violation);
  }
}

TEST(Check, FindsTheSizeAtWhichAFaultBegins) {
  const CheckReport report = check_injected_fault(find_injected_fault("lost-last-segment"),
                                                  {.worlds = {2}, .dtypes = {DType::f32}});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].tried.calls[0].count, (2 << 20) / 4 + 1);
}

TEST(Check, LetsNoFaultHideAnother) {
  const InjectedFault three{
      {}, [](FaultInjector& s) {
        if (s.is(DType::u32, Op::max)) s.call.type.dtype = DType::i32;
        find_injected_fault("lost-tail").run(s);
        s.completion.protocol_errors.push_back({Cause::leaked_request, "left a send behind"});
      }};
  std::vector<Cause> causes;
  for (const Finding& finding : check_injected_fault(three).findings)
    causes.push_back(finding.symptom.cause);
  EXPECT_THAT(causes, testing::UnorderedElementsAre(Cause::missing_input, Cause::compared_as_signed,
                                                    Cause::leaked_request));
}

TEST(Check, ReplaysTheHistoryOfAFaultThatNeedsIt) {
  const InjectedFault hundredth{{}, [](FaultInjector& s) {
                                  if (s.calls != 100) s.reduce_all();
                                }};
  const CheckReport report =
      check_injected_fault(hundredth, {.worlds = {2}, .stop_at = Severity::violation});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_TRUE(report.findings[0].needs_fresh_workers);
  EXPECT_EQ(report.findings[0].tried.executions(), 100);
  EXPECT_EQ(report.findings[0].tried.calls.size(), 1);
}

TEST(Check, KeepsAFailureThatNeverComesBack) {
  static std::atomic<int> calls;
  calls = 0;
  const InjectedFault once{{}, [](FaultInjector& s) {
                             s.reduce_all();
                             if (s.rank() == 0 && ++calls == 3) s.call.output[0] ^= std::byte{1};
                           }};
  const CheckReport report =
      check_injected_fault(once, {.worlds = {2}, .stop_at = Severity::violation});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].failed_reruns, 0);
  EXPECT_GE(report.findings[0].reruns, 3);
}

TEST(Check, SpendsItsCasesOnWhatTheTargetSupports) {
  const InjectedFault narrow{{}, [](FaultInjector& s) {
                               if (!s.is(DType::i16, Op::min))
                                 s.completion.status = Completion::Status::unsupported;
                               else
                                 find_injected_fault("lost-last-segment").run(s);
                             }};
  const CheckReport report = check_injected_fault(narrow, {.worlds = {2}});
  EXPECT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.skipped_cases(), 69);
  EXPECT_THAT(report.coverage.ops, ElementsAre(Op::min));
}

TEST(Check, CountsNothingForATargetThatOnlyAnswersTrivialCalls) {
  const InjectedFault trivial{{}, [](FaultInjector& s) {
                                if (s.world() == 1) return s.reduce_all();
                                s.completion.status = Completion::Status::unsupported;
                              }};
  const CheckReport report = check_injected_fault(trivial, {.worlds = {1, 2}});
  EXPECT_GT(report.cases, 0);
  EXPECT_EQ(report.nontrivial_cases, 0);
}

TEST(Check, WarnsOfATargetThatMakesTheProcessorFlushSubnormals) {
#ifdef __x86_64__
  const InjectedFault fast_math{
      {}, [](FaultInjector& s) {
        constexpr unsigned flush_inputs_and_results = 0x8040;
        __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_inputs_and_results);
        s.reduce_all();
      }};
  const CheckReport report = check_injected_fault(
      fast_math,
      {.worlds = {2, 3}, .dtypes = {DType::f32, DType::f64}, .ops = {Op::sum, Op::prod}});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].symptom.cause, Cause::flushed_subnormal);
#else
  GTEST_SKIP() << "sets a mode of x86-64";
#endif
}

TEST(Check, KeepsAViolationThatOnlyShrinkingMeets) {
  // The one case of the sweep sees only the warning.
  const InjectedFault hidden{
      {}, [](FaultInjector& s) {
        s.reduce_all();
        s.completion.protocol_errors.push_back({.cause = Cause::freed_receive, .warning = true});
        if (s.call.count == 1) s.input()[0] ^= std::byte{1};
      }};
  const CheckReport report =
      check_injected_fault(hidden, {.worlds = {2}, .training = false, .cases = 1});
  ASSERT_GT(*report.coverage.counts.begin(), 1);
  EXPECT_TRUE(report.findings.at(0).has_violation());
}

TEST(Check, MakesFewFindingsOfAnErrorCodeThatIsRubbish) {
  const InjectedFault rubbish{
      {}, [](FaultInjector& s) {
        s.completion = {Completion::Status::failed, "failed", std::to_string(s.call.count)};
      }};
  const CheckReport report = check_injected_fault(
      rubbish,
      {.worlds = {2}, .dtypes = {DType::f32}, .ops = {Op::sum}, .training = false, .cases = 100});
  EXPECT_THAT(report.findings.size(), testing::AllOf(testing::Ge(2), testing::Le(9)));
}

TEST(Check, NamesNoCauseThatFitsOnlyByChance) {
  // One bf16 or u8 element fits some other element's result, or some missing input, by luck.
  const InjectedFault scrambles{{}, [](FaultInjector& s) {
                                  s.reduce_all();
                                  if (s.call.count > 130) s.call.output[0] ^= std::byte{0x15};
                                }};
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    for (const DType dtype : {DType::bf16, DType::u8}) {
      const CheckReport report = check_injected_fault(scrambles, {.worlds = {3},
                                                                  .dtypes = {dtype},
                                                                  .ops = {Op::sum},
                                                                  .training = false,
                                                                  .seed = seed,
                                                                  .cases = 30});
      EXPECT_THAT(report.findings.at(0).symptom.cause,
                  testing::AnyOf(Cause::wrong_value, Cause::special_value))
          << report.findings[0].symptom.message;
    }
  }
}

TEST(Check, TellsAnOutputThatIsAddedToFromOneThatIsNeverWritten) {
  const InjectedFault does_nothing{{}, [](FaultInjector&) {}};
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    const Scope scope{.worlds = {2},
                      .dtypes = {DType::f32},
                      .ops = {Op::sum},
                      .training = false,
                      .seed = seed,
                      .cases = 20};
    const auto cause_of = [&](const InjectedFault& fault) {
      return check_injected_fault(fault, scope).findings.at(0).symptom.cause;
    };
    EXPECT_NE(cause_of(find_injected_fault("adds-to-output")), Cause::unwritten) << seed;
    EXPECT_EQ(cause_of(does_nothing), Cause::unwritten) << seed;
  }
}

TEST(Check, CallsRoundingToBfloatWhatItIs) {
  const InjectedFault narrow{{}, [](FaultInjector& s) { s.reduce_as(DType::bf16); }};
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const CheckReport report = check_injected_fault(narrow, {.worlds = {4},
                                                             .dtypes = {DType::f32},
                                                             .ops = {Op::sum},
                                                             .training = false,
                                                             .seed = seed,
                                                             .cases = 30});
    EXPECT_EQ(report.findings.at(0).symptom.cause, Cause::lost_precision)
        << report.findings[0].symptom.message;
  }
}

TEST(Audit, FindsEachKindOfUntrueStatement) {
  const InjectedFault& injected_fault = find_injected_fault("lost-tail");
  const Finding found =
      check_injected_fault(injected_fault, {.worlds = {1, 2}, .cases = 100}).findings.at(0);
  ThreadRunner runner(ring_algorithm(), [&](Communicator& sound) {
    return std::make_unique<FaultInjector>(sound, injected_fault);
  });
  CaseRunner case_runner(runner, "");
  EXPECT_THAT(untrue_statements(injected_fault.planted, found, &case_runner), IsEmpty());
  for (const auto& [change, words] :
       std::vector<std::pair<std::function<void(Finding&)>, std::string>>{
           {[](Finding& f) { f.symptom.cause = Cause::misplaced_data; }, "not misplaced-data"},
           {[](Finding& f) { f.other_symptoms.push_back({Cause::clipped_by_shard_norm}); },
            "not clipped-by-shard-norm"},
           {[](Finding& f) { f.failed_reruns = 0; }, "not intermittent"},
           {[](Finding& f) { f.tried.calls[0].count = 2; }, "its case passes"},
           {[](Finding& f) { f.passing_counts.push_back(7); }, "fails at count 7"},
           {[](Finding& f) { f.failing_counts.push_back(8); }, "passes at count 8"},
           {[](Finding& f) { f.passing_worlds.insert(3); }, "fails in a world of 3"}}) {
    Finding changed = found;
    change(changed);
    EXPECT_THAT(untrue_statements(injected_fault.planted, changed, &case_runner),
                ElementsAre(HasSubstr(words)));
  }
}

TEST(Check, GivesTheSameFindingForTheSameSeed) {
  const auto found = [](std::uint64_t seed) {
    return check_injected_fault(find_injected_fault("max-from-zero"),
                                {.worlds = {2}, .seed = seed, .stop_at = Severity::violation})
        .findings.at(0)
        .tried;
  };
  EXPECT_EQ(found(5), found(5));
  EXPECT_NE(found(5), found(6));
}

}  // namespace
}  // namespace lockstep
