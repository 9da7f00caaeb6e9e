#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class DeclaredLimits : public Program {
 protected:
  static std::string limited(const std::string& name) {
    return built("liblimited_plugin.so") + ":" + name;
  }
  JsonField checked() const { return results()["targets"].at(0); }
};

TEST_F(DeclaredLimits, CasesAreMovedOntoThemAndTheReportSaysWhatWasLeftOut) {
  const Ended ended = run_with_json({"check", limited("sound"), "--cases", "1200"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("worlds other than 2, 4; counts that are not multiples of 3"));
  EXPECT_THAT(ended.out, HasSubstr("training, which was not judged"));
  EXPECT_EQ(checked()["left_out"].size(), 4);
  EXPECT_EQ(checked()["coverage"]["ranks"].size(), 2);
  EXPECT_GT(checked()["coverage"]["distinct_counts"].integer(0, 1000), 34);
  EXPECT_EQ(checked()["properties"]["gradient-equivalence"]["cases"].integer(0, 1000), 0);
}

TEST_F(DeclaredLimits, AFaultIsFoundAndShrunkWithinThem) {
  const Ended ended =
      run_with_json({"check", limited("faulty"), "--cases", "150", "--collective", "all_reduce"});
  ASSERT_EQ(ended.code, 1) << ended.out << ended.err;
  ASSERT_EQ(findings().size(), 1) << ended.out;
  // This is the first multiple of 3 elements and of 16 bytes above 400 bytes.
  EXPECT_THAT(ended.out, HasSubstr("f32 sum  2 ranks  108 elements  out of place\n"));
  EXPECT_THAT(ended.out, HasSubstr("passes at 72, 84, 96"));
  const std::string saved = findings()[0]["replay"].text();
  EXPECT_EQ(run({"replay", saved}).code, 1);
  EXPECT_EQ(run({"replay", saved, "--target", limited("sound")}).code, 0);
}

TEST_F(DeclaredLimits, WhatLiesOutsideThemIsNotJudged) {
  EXPECT_EQ(run({"check", limited("sound"), "--ranks", "2,3", "--cases", "20"}).code, 3);
  EXPECT_EQ(run({"train", "--allreduce", limited("sound"), "--ranks", "2", "--dtype", "f32"}).code,
            3);
  const std::string saved = folder.write("case.json", R"({"format": "lockstep/1", "kind": "case",
      "target": "ring", "case": {"ranks": 2, "calls": [{"dtype": "f32", "count": 12, "input_offset": 1}]}})");
  EXPECT_EQ(run({"replay", saved, "--target", limited("sound")}).code, 3);
}

TEST_F(DeclaredLimits, TrainingRunsWhereOnlyTheWorldsAreLimited) {
  ASSERT_EQ(
      run_with_json({"check", limited("only-worlds"), "--cases", "400", "--dtype", "f32"}).code, 0);
  EXPECT_GT(checked()["coverage"]["stages"]["training"].integer(0, 1000), 0);
}

TEST_F(DeclaredLimits, FlagsStateThemForAnyTargetAndAreSavedForReplay) {
  const auto check_with_flags = [&](const std::string& target) {
    return run_with_json({"check", target, "--ranks", "3", "--cases", "60", "--count-multiple", "5",
                          "--min-count", "12", "--align", "64"});
  };
  const Ended sound = check_with_flags(limited("undeclared"));
  EXPECT_EQ(sound.code, 0) << sound.out << sound.err;
  EXPECT_THAT(sound.out, HasSubstr("counts below 12"));
  EXPECT_EQ(check_with_flags("ring").code, 0);

  ASSERT_EQ(check_with_flags("planted:lost-tail").code, 1);
  const std::string path = findings().at(0)["replay"].text();
  const JsonField saved = JsonField::read(folder / path);
  EXPECT_EQ(saved["case"]["calls"].at(0)["count"].integer(0, 1000), 20);
  EXPECT_EQ(saved["count_multiple"].integer(0, 1000), 5);
  EXPECT_EQ(run({"replay", path}).code, 1);
}

TEST_F(DeclaredLimits, ABenchmarkRoundsItsSizesDown) {
  const Ended ended = run_with_json({"bench", limited("sound"), "ring", "--ranks", "2", "-b", "8",
                                     "-e", "64", "-N", "1", "-n", "1"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  for (const JsonField& measured : results()["measurements"].items())
    EXPECT_EQ(measured["bytes"].integer(0, 1000), 48);
  EXPECT_THAT(run({"bench", limited("sound"), "--ranks", "2", "-b", "8", "-e", "32"}).err,
              HasSubstr("needs at least 48 B"));
}

TEST_F(DeclaredLimits, NoneAreReadFromAVersion1Struct) {
  const Ended ended = run({"check", limited("version-1"), "--ranks", "2", "--cases", "20"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(DeclaredLimits, BadValuesAreUsageErrors) {
  for (const auto& [arguments, message] : std::vector<std::pair<Words, std::string>>{
           {{"check", limited("odd-alignment")}, "must be a power of two"},
           {{"check", limited("world-of-none")}, "LOCKSTEP_BIT(world)"},
           {{"check", limited("world-too-large")}, "between least_world and most_world"},
           {{"check", limited("huge-multiple")}, "size_multiple may be at most"},
           {{"check", limited("no-count-fits")}, "no count up to most_count"},
           {{"check", limited("sound"), "--count-multiple", "16777213"}, "together, the limits"},
           {{"check", "ring", "--align", "24"}, "must be a power of two"},
           {{"check", "ring", "--count-multiple", "0"}, "--count-multiple"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 2) << message;
    EXPECT_THAT(ended.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace lockstep
