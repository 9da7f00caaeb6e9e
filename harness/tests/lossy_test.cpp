#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

class Compression : public Program {
 protected:
  Ended check(const std::string& target, const Words& more = {}) {
    Words arguments{"check", target, "--ranks", "2", "--cases", "60"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return run_with_json(arguments);
  }
  JsonField quality() const { return results()["targets"].at(0)["lossy"]["quality"]; }
  static std::string example() { return "mpi:" + built("libint8_ring.so") + ":int8_ring"; }
  static std::string plugin(const char* name) { return built("liblossy_plugin.so") + ":" + name; }
};

TEST_F(Compression, TheExamplePassesWithItsQualityMeasured) {
  LOCKSTEP_NEEDS("libint8_ring.so");
  const Ended ended = run_with_json({"check", example(), "--lossy", "int8:128", "--ranks", "3",
                                     "--cases", "300", "--strict", "--expect-traffic", "ring"});
  ASSERT_EQ(ended.code, 0) << ended.out;
  const JsonField row = quality().at(0);
  EXPECT_NEAR(row["ring_ratio"].number(0, 1), (1 + 4.0 / 128) / 4, 0.001);
  EXPECT_NEAR(row["snr_db"].number(0, 100), 41.5, 1);
  EXPECT_NEAR(row["worst_error_share"].number(0, 1), 0.45, 0.1);
  EXPECT_NEAR(row["bias_toward_zero"].number(-1, 1), 0, 0.05);
}

TEST_F(Compression, AFindingNamesTheFormatThatFitsAndItsCaseKeepsTheDeclaration) {
  LOCKSTEP_NEEDS("libint8_ring.so");
  for (const Words& declared : {Words{}, {"--lossy", "int8:32"}, {"--lossy", "bf16"}}) {
    const Ended ended = check(example(), declared);
    EXPECT_EQ(ended.code, 1);
    EXPECT_THAT(ended.out, HasSubstr("try --lossy int8:128"));
  }
  EXPECT_EQ(quality().size(), 0) << "only right results are measured";
  const std::string saved = findings().at(0)["replay"].text();
  EXPECT_THAT(run({"replay", saved}).out, HasSubstr("loses more than --lossy bf16 allows"));
  EXPECT_EQ(run({"replay", saved, "--lossy", "int8:128"}).code, 0);
}

TEST_F(Compression, ATargetThatLosesDataIsOfferedNoFormat) {
  for (const char* target : {"planted:lost-tail", "planted:codec-max-without-abs"}) {
    const Ended ended = check(target);
    EXPECT_EQ(ended.code, 1);
    EXPECT_THAT(ended.out, Not(HasSubstr("errors fit")));
  }
}

TEST_F(Compression, AWrongGainIsMeasuredAndIsNotTakenForAnAverage) {
  const Ended ended = check("planted:codec-wrong-gain");
  EXPECT_EQ(findings().at(0)["cause"].text(), "wrong-gain");
  EXPECT_THAT(ended.out, testing::ContainsRegex("about 0\\.(39.?|4|40.) times the right result"));
  EXPECT_THAT(ended.out, Not(HasSubstr("errors fit")));
}

TEST_F(Compression, APluginDeclaresItsFormatAndTheFlagOverridesIt) {
  EXPECT_EQ(check(plugin("declared"), {"--strict"}).code, 0);
  EXPECT_EQ(results()["targets"].at(0)["lossy"]["format"].text(), "bf16");
  EXPECT_EQ(check(plugin("declared"), {"--lossy", "f16"}).code, 1);
  EXPECT_THAT(check(plugin("undeclared")).out, HasSubstr("try --lossy bf16"));
  EXPECT_THAT(run({"train", "--allreduce", plugin("undeclared"), "--dtype", "f32"}).out,
              HasSubstr("try --lossy bf16"));
  const Ended malformed = check(plugin("malformed"));
  EXPECT_EQ(malformed.code, 2);
  EXPECT_THAT(malformed.err, HasSubstr("unknown wire format 'bf61'"));
}

TEST_F(Compression, FewerRoundingsTightenTheBound) {
  const Words ring{"check", "planted:sound-int4-stochastic", "--ranks", "6", "--cases", "60"};
  EXPECT_EQ(run(ring).code, 0);
  Words tighter = ring;
  tighter.insert(tighter.end(), {"--roundings", "1"});
  EXPECT_EQ(run(tighter).code, 1);
}

TEST_F(Compression, AMalformedOrImpossibleDeclarationIsAUsageError) {
  for (const char* format : {"int3", "", "int8:", "int8:0", "int8:-4", "int8:1e2", "int8:65537",
                             "int8:32:2", ":32", "f32", "int8:99999999999999999999999"}) {
    const Ended ended = check("ring", {"--lossy", format});
    EXPECT_EQ(ended.code, 2) << format;
    EXPECT_THAT(ended.err, HasSubstr("--lossy"));
  }
  for (const Words& arguments : {Words{"check", "ring", "--lossy", "int8", "--dtype", "i32"},
                                 {"check", "ring", "--lossy", "int8", "--op", "max"},
                                 {"check", "ring", "--lossy", "int8", "--collective", "broadcast"},
                                 {"check", "ring", "--roundings", "2"},
                                 {"bench", "ring", "--lossy", "bf16", "--dtype", "bf16"},
                                 {"train", "--lossy", "f16", "--dtype", "f16"}})
    EXPECT_EQ(run(arguments).code, 2) << joined(arguments, " ");
}

TEST_F(Compression, ADeclarationThatNoCallUsedIsNotAPass) {
  const Ended ended = check(plugin("integers"), {"--lossy", "int8"});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.out, HasSubstr("a call that --lossy covers"));
}

TEST_F(Compression, APluginsOwnDeclarationThatNoCallUsedIsNotAPass) {
  const Ended checked = check(plugin("unused"));
  EXPECT_EQ(checked.code, 3);
  EXPECT_THAT(checked.out, HasSubstr("a call that --lossy covers"));
  EXPECT_EQ(check(plugin("unused"), {"--dtype", "i32"}).code, 0) << "no such call was asked for";
}

TEST_F(Compression, BenchMustJudgeACompressedCallWhoeverDeclaresItAndInEitherSuite) {
  const auto bench = [&](Words arguments) {
    arguments.insert(arguments.begin(), {"bench", "-b", "4K", "-e", "4K", "-N", "1", "--ranks", "1",
                                         "--micro-batch", "1"});
    return run(arguments);
  };
  EXPECT_EQ(bench({plugin("declared")}).code, 0);
  // With so many roundings, the bound allows zero everywhere.
  for (const Words& vacuous :
       {Words{"planted:sound-int4-stochastic", "--roundings", "1024"},
        {"ring", "--lossy", "int4", "--roundings", "1024", "--suite", "train"}}) {
    const Ended ended = bench(vacuous);
    EXPECT_EQ(ended.code, 3) << ended.out;
    EXPECT_THAT(ended.out, HasSubstr("a call that --lossy covers"));
  }
  const Ended trained = bench(
      {"ring", "--lossy", "bf16", "--suite", "collectives,train", "--collective", "all_gather"});
  EXPECT_EQ(trained.code, 0) << trained.out;
}

TEST_F(Compression, AScaleInF16IsWarnedOfWithTheRangeThatWorks) {
  const Ended ended = check("planted:codec-scale-in-f16");
  EXPECT_EQ(ended.code, 0);
  // The step is 1/127 of the largest magnitude, and f16 ends just below 2^16.
  EXPECT_THAT(ended.out, testing::ContainsRegex("from 2\\^-1[0-3] .* to 2\\^22 "));
}

TEST_F(Compression, TheCaseOfAWarningAboutRangeReplays) {
  check("planted:codec-scale-in-f16");
  for (const JsonField& finding : findings())
    EXPECT_THAT(run({"replay", finding["replay"].text()}).out,
                HasSubstr("beyond the target's scale"));
  EXPECT_EQ(findings().size(), 2);
}

TEST_F(Compression, ABoundThatAllowsZeroEverywhereIsNotAPass) {
  EXPECT_EQ(check("planted:sound-int4-stochastic", {"--roundings", "1024"}).code, 3);
  const Ended timed = run({"bench", "ring", "--lossy", "int4:32", "--roundings", "1024", "-b", "4K",
                           "-e", "4K", "-N", "1"});
  EXPECT_EQ(timed.code, 3) << timed.out;
}

TEST_F(Compression, BenchTimesACodecAndWithholdsTheSpeedOfAFaultyOne) {
  const Words sizes{"-b", "4K", "-e", "4K", "-N", "1"};
  for (const auto& [target, code] :
       {std::pair{"planted:sound-int8", 0}, {"planted:codec-owner-keeps-exact", 1}}) {
    Words arguments{"bench", target};
    arguments.insert(arguments.end(), sizes.begin(), sizes.end());
    EXPECT_EQ(run_with_json(arguments).code, code);
    EXPECT_EQ(results()["measurements"].size(), code == 0 ? 2 : 0);
    EXPECT_EQ(quality().size(), code == 0 ? 1 : 0);
  }
}

TEST_F(Compression, TrainingCompressesOnlyTheGradients) {
  LOCKSTEP_NEEDS("libint8_ring.so");
  for (const char* strategy : {"fsdp", "ddp"}) {
    const Ended ended = run_with_json({"train", "--allreduce", example(), "--lossy", "int8:128",
                                       "--ranks", "2", "--strategy", strategy});
    ASSERT_EQ(ended.code, 0) << ended.out;
    EXPECT_NEAR(results()["loss"].at(0).number(0, 1), results()["exact_loss"].at(0).number(0, 1),
                1e-6);
    EXPECT_NE(results()["loss"].at(99).number(0, 1), results()["exact_loss"].at(99).number(0, 1));
  }
  EXPECT_LT(results()["sent_bytes"].at(0).number(1, 1e9), 3300 * sizeof(float) / 3);
  ASSERT_EQ(run({"report", "results.json", "--html", "page.html"}).code, 0);
  const std::string page = read_file(folder / "page.html", 1 << 22);
  for (const char* text : {"an exact run", "with gradients in int8:128", "signal/noise"})
    EXPECT_THAT(page, HasSubstr(text));
}

TEST_F(Compression, TrainingHoldsTheGradientsToTheBound) {
  const Ended ended = run_with_json({"train", "--allreduce", "planted:codec-too-coarse"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_EQ(results()["findings"].at(0)["property"].text(), "gradient-equivalence");
}

TEST_F(Compression, TrainingFindsALostRankAndABiasThatItsGradientsHide) {
  const Ended lost = run({"train", "--allreduce", "planted:codec-loses-rank", "--ranks", "8"});
  EXPECT_EQ(lost.code, 1);
  EXPECT_THAT(lost.out, HasSubstr("the input of rank 7 is missing"));
  const Ended biased = run({"train", "--allreduce", "planted:codec-truncates", "--ranks", "2"});
  EXPECT_EQ(biased.code, 0);
  EXPECT_THAT(biased.out, HasSubstr("biased toward zero"));
}

TEST_F(Compression, PaddingThatACodecChangesStaysOutOfTheNorm) {
  const Ended ended = run({"train", "--allreduce", "planted:sound-int8-offset", "--ranks", "3",
                           "--strategy", "fsdp", "--model", "routed_mlp"});
  EXPECT_EQ(ended.code, 0) << ended.out;
}

TEST_F(Compression, ASavedCaseOpensAndFailsAsItDid) {
  const Ended ended = run({"replay", sample("case-lossy-1.json")});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("element 64: got 15.8616991, expected 11.9246187"));
}

}  // namespace
}  // namespace lockstep
