// A known finding accepts that fault only, and a replay reproduces it or says why it cannot.

#include <utility>

#include "collectives/support/files.hpp"
#include "harness/known/number_set.hpp"
#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Known : public Functions {
 protected:
  /// The file that is written holds under another seed, and fails on each way of getting worse.
  void expect_narrow(const std::string& name, const std::string& ranks, const Words& spreads) {
    const Words flags{"--no-training", "--dtype", "f32,f64", "--op", "sum"};
    ASSERT_EQ(check(name, ranks, flags + Words{"--write-known", "k.json"}).code, 1);
    SCOPED_TRACE(read_file(folder / "k.json", 1 << 20));
    const Words known = flags + Words{"--known", "k.json"};
    const Ended same = check(name, ranks, known + Words{"--seed", "7", "--strict"});
    EXPECT_EQ(same.code, 0) << same.out;
    for (const std::string& how : spreads) {
      environment["WORSE"] = how;
      EXPECT_EQ(check(name, ranks, known).code, 1) << how;
    }
  }
};

TEST_F(Known, AWrongValueThatSpreadsFailsAgain) {
  expect_narrow(
      "narrow_fault", "2,3",
      {"everywhere", "type", "placement", "world", "large", "cause", "elements", "count"});
  EXPECT_THAT(output_so_far(), HasSubstr("11 elements"));
}

TEST_F(Known, APeriodicFaultThatSpreadsFailsAgain) {
  expect_narrow("periodic_fault", "2,3", {"count"});
}

TEST_F(Known, AThresholdThatMovesFailsAgain) { expect_narrow("fault_from_4_kib", "2", {"count"}); }

TEST_F(Known, ACrashThatChangesFailsAgain) {
  expect_narrow("crashes_when_empty", "2", {"count", "signal"});
}

TEST_F(Known, ACrashSetsAsideNoOtherWorld) {
  folder.write("k.json",
               R"({"format": "lockstep/1", "kind": "known-findings", "findings": [{"target": ")" +
                   function("crashes_when_empty") +
                   R"(", "property": "termination", "cause": "crash"}]})");
  environment["WORSE"] = "world";
  EXPECT_EQ(check("crashes_when_empty", "2..4", sums + Words{"--known", "k.json"}).code, 1);
  EXPECT_THAT(of_findings("property"), Contains("result"));
}

TEST_F(Known, ACrashSetsAsideNoOtherTypeOrCount) {
  folder.write("k.json",
               R"({"format": "lockstep/1", "kind": "known-findings", "findings": [{"target": ")" +
                   function("crashes_in_place") + R"(", "property": "termination"}]})");
  for (const char* how : {"type", "count"}) {
    environment["WORSE"] = how;
    EXPECT_EQ(check("crashes_in_place", "2", {"--no-training", "--known", "k.json"}).code, 1)
        << how;
    EXPECT_THAT(of_findings("property"), Contains("result"));
  }
}

TEST(NumberSet, ReadsWhatItWritesAndRefusesTheRest) {
  NumberSet numbers;
  ASSERT_TRUE(numbers.add(" 0..2,3 , 8, 100.."));
  EXPECT_EQ(numbers.text(), "0..3, 8, 100..");
  EXPECT_TRUE(numbers.contains(3) && numbers.contains(UINT64_MAX));
  EXPECT_FALSE(numbers.contains(4) || numbers.contains(99));
  for (const char* text : {"", "x", "5..3", "..3", "1-3", "1,000", "1.5", "1...3", "-1"})
    EXPECT_FALSE(NumberSet().add(text)) << text;
}

class Replay : public Functions {
 protected:
  /// Runs the first replay command in the text, as a shell would.
  Ended run_printed(const std::string& text) {
    const std::string command = split(text.substr(text.find("replay: lockstep") + 16), '\n')[0];
    const std::string lockstep = std::exchange(binary, "/bin/sh");
    Ended ended = run({"-c", "\"$0\"" + command, lockstep});
    binary = lockstep;
    return ended;
  }

  const Words few = sums + Words{"--cases", "10"};
};

TEST_F(Replay, ThePrintedCommandHasTheSettingsThatTheFileMayNot) {
  const std::string target = function("wrong_by_a_setting");
  for (const Words& how :
       {Words{target, "--env", "MYLIB_ALGO=it's fast"}, {target + "+MYLIB_ALGO=it's fast"}}) {
    const Ended ended = run_with_json(Words{"check", "--ranks", "2"} + few + how);
    EXPECT_EQ(run_printed(ended.out).code, 1) << ended.out;
    const Ended bare = run({"replay", of_findings("replay").at(0)});
    EXPECT_EQ(bare.code, 3);
    EXPECT_THAT(bare.out, HasSubstr("give --env MYLIB_ALGO=VALUE"));
  }
}

TEST_F(Replay, TheValueOfAVariableIsStoredNowhere) {
  check("wrong_by_a_setting", "2", few + Words{"--env", "MYLIB_ALGO=hunter2", "--junit", "j.xml"});
  for (const std::string& file : Words{"results.json", "j.xml", of_findings("replay").at(0)})
    EXPECT_THAT(read_file(folder / file, 1 << 20), Not(HasSubstr("hunter2")));
  EXPECT_THAT(run_printed(of_findings("text")[0]).err, HasSubstr("MYLIB_ALGO"));
  environment["MYLIB_ALGO"] = "hunter2";
  EXPECT_EQ(run_printed(of_findings("text")[0]).code, 1);
}

TEST_F(Replay, KeepsTheTuningThatTheCheckInherited) {
  environment["OMPI_MCA_coll_base_verbose"] = "0";
  ASSERT_EQ(check("wrong_by_a_setting", "2", few).code, 1);
  environment.clear();
  EXPECT_EQ(run({"replay", of_findings("replay").at(0)}).code, 1);
}

TEST_F(Replay, ThatCannotJudgeThePropertyDoesNotPass) {
  ASSERT_EQ(check("twice_the_traffic", "2", few + Words{"--expect-traffic", "ring"}).code, 1);
  const Words replay{"replay", of_findings("replay").at(0), "--target"};
  const Ended ended = run(replay + Words{plugin("up-to-4")});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.out, HasSubstr("traffic, which cannot be judged"));
  EXPECT_EQ(run(replay + Words{function("right")}).code, 0);
}

TEST_F(Replay, CasesOfDifferentTargetsKeepTheirOwnFiles) {
  std::filesystem::copy(built("libverdict_openmpi.so"), folder / "other.so");
  Words paths;
  for (const std::string& target :
       Words{function("wrong"), "mpi:./other.so:wrong", function("wrong")}) {
    run_with_json(Words{"check", target, "--ranks", "2"} + few);
    paths.push_back(of_findings("replay").at(0));
  }
  EXPECT_THAT(paths, testing::ElementsAre("lockstep-out/wrong-result.json",
                                          "lockstep-out/wrong-result-2.json",
                                          "lockstep-out/wrong-result.json"));
}

}  // namespace
}  // namespace lockstep
