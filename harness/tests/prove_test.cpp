#include <pugixml.hpp>

#include "collectives/tests/msccl_text.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Prove = Program;
using TraceCommand = Program;

std::string schedule(const std::string& name) { return built("libtest_schedules.so") + ":" + name; }

TEST_F(Prove, StatesWhatWasProvedOfTheBuiltIns) {
  const Ended ended = run_with_json({"prove", "--ranks", "1..12"});
  ASSERT_EQ(ended.code, 0) << ended.out;
  EXPECT_EQ(results()["kind"].text(), "prove");
  EXPECT_EQ(results()["targets"].size(), 6);
  EXPECT_THAT(ended.out, HasSubstr("proved: bounds, matching, progress, races, provenance, "
                                   "replica-identity, traffic\n  worlds of 1..12; all_reduce"));
}

TEST_F(Prove, GivesExactTrafficAtCountsNoMachineHolds) {
  ASSERT_EQ(run_with_json({"prove", "ring", "--ranks", "128", "--count", "2^40"}).code, 0);
  const JsonField target = results()["targets"].at(0);
  EXPECT_EQ(target["cases"].whole(0, 9), 1);
  EXPECT_EQ(target["proof"]["traffic"].at(0)["sent_elements"].at(77).whole(0, UINT64_MAX),
            254 * (std::uint64_t{1} << 33));
}

TEST_F(Prove, AProofThatMovesNoDataIsNoPass) {
  for (const Words& arguments : {Words{"prove", "ring", "--count", "0"},
                                 {"prove", "ring", "--count", "0", "--ranks", "2"},
                                 {"prove", "--count", "0", "--ranks", "2"},
                                 {"prove", "one-shot", "--count", "0"},
                                 {"prove", schedule("alone")}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 3) << ended.out;
    EXPECT_THAT(ended.out, HasSubstr("not judged in any case that moves data"));
  }
  EXPECT_EQ(run_with_json({"prove", "ring", "--count", "0", "--allow-skips"}).code, 0);
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
  EXPECT_EQ(run({"prove", "ring", "--count", "0,1", "--ranks", "2"}).code, 0);
  EXPECT_EQ(run({"prove", schedule("alone"), "--ranks", "1"}).code, 0);
}

TEST_F(Prove, RanksPerNodeBecomesPartOfTheName) {
  ASSERT_EQ(run_with_json({"check", "hierarchical", "--ranks-per-node", "3", "--ranks", "7",
                           "--cases", "200"})
                .code,
            0);
  EXPECT_EQ(results()["targets"].at(0)["target"].text(), "hierarchical:3");
}

TEST_F(Prove, TheExampleScheduleIsProvedCheckedAndTrainedOnEveryTransport) {
  const std::string chain = built("libchain_schedule.so");
  Words targets{chain};
  if (!built("lockstep-worker-openmpi").empty()) targets.push_back(chain + ":chain@mpi");
  for (const std::string& target : targets) {
    ASSERT_EQ(run_with_json({"check", target, "--ranks", "1,2,3", "--cases", "300"}).code, 0);
    const JsonField result = results()["targets"].at(0);
    EXPECT_EQ(result["proof"]["obligations"]["traffic"].text(), "proved");
    EXPECT_GT(result["properties"]["traffic"]["cases"].whole(0, 300), 250);
    EXPECT_EQ(run({"train", "--allreduce", target, "--strategy", "fsdp", "--ranks", "3"}).code, 0);
  }
}

TEST_F(Prove, CheckProvesFirstAndReplayProvesAgain) {
  ASSERT_EQ(run_with_json({"check", "planted:schedule-32-bit-count"}).code, 1);
  const JsonField finding = findings().at(0);
  EXPECT_EQ(finding["case"]["calls"].at(0)["count"].whole(0, UINT64_MAX), std::uint64_t{1} << 32);
  EXPECT_EQ(run({"replay", finding["replay"].text()}).code, 1);
  EXPECT_EQ(run({"replay", finding["replay"].text(), "--target", "ring"}).code, 0);
  EXPECT_EQ(run({"replay", sample("case-proof-1.json")}).code, 1);
}

TEST_F(Prove, WorldsThatAScheduleDeclinesAreSkippedAndOthersFail) {
  EXPECT_EQ(run({"check", schedule("pairwise"), "--cases", "300"}).code, 0);
  EXPECT_EQ(run({"prove", schedule("pairwise"), "--ranks", "3"}).code, 3);
  const Ended careless = run({"prove", schedule("careless"), "--ranks", "1..4"});
  EXPECT_EQ(careless.code, 1);
  EXPECT_THAT(careless.out, HasSubstr("test_schedules.cpp:16 (rank 1, step 4) sends to rank 3"));
}

TEST_F(Prove, CodeThatGoesWrongWhileItBuildsIsNeverAPass) {
  const Ended crashed = run({"prove", schedule("crashes")});
  EXPECT_EQ(crashed.code, 1);
  EXPECT_THAT(crashed.out, AllOf(HasSubstr("2 ranks  3 elements  in place"), HasSubstr("SIGFPE")));
  EXPECT_THAT(run({"prove", schedule("throws")}).out, HasSubstr("no such chunk"));
  const Ended endless = run({"prove", schedule("endless")});
  EXPECT_EQ(endless.code, 3);
  EXPECT_THAT(endless.out, HasSubstr("does a loop never end?"));
}

TEST_F(Prove, AFileIsProvedAndThenRunsOnData) {
  folder.write("my ring.xml", two_gpu_ring());
  EXPECT_THAT(run({"prove", "my ring.xml"}).out, HasSubstr("every count that 2 divides"));
  ASSERT_EQ(run_with_json({"check", "my ring.xml", "--cases", "300"}).code, 0);
  EXPECT_EQ(results()["targets"].at(0)["cases"].whole(0, 300), 300);
  EXPECT_EQ(run({"prove", "my ring.xml", "--ranks", "4"}).code, 3);
}

TEST_F(Prove, TellsAWrongFileFromAMalformedAndAnUnsupportedOne) {
  folder.write("wrong.xml", replaced(two_gpu_ring(), "rrcs", "rrc"));
  folder.write("malformed.xml", replaced(two_gpu_ring(), "</tb>", ""));
  folder.write("other.xml", replaced(two_gpu_ring(), "allreduce", "custom"));
  std::filesystem::resize_file(folder.write("huge.xml", ""), 65 << 20);
  for (const char* command : {"prove", "check"}) {
    EXPECT_EQ(run({command, "wrong.xml"}).code, 1);
    EXPECT_EQ(run({command, "malformed.xml"}).code, 2);
    EXPECT_EQ(run({command, "huge.xml"}).code, 2);
    EXPECT_EQ(run({command, "other.xml"}).code, 3);
  }
  EXPECT_THAT(run({"train", "--allreduce", "wrong.xml", "--ranks", "2"}).err,
              HasSubstr("'wrong.xml' cannot run"));
}

TEST_F(Prove, PublishedFilesGetTheirKnownVerdicts) {
  LOCKSTEP_NEEDS_PUBLIC("msccl");
  const JsonField expected = JsonField::read(public_data("msccl") + "/expected.json");
  for (const std::string& name : expected.keys()) {
    const bool same_order = expected[name]["same_sum_order"].boolean();
    EXPECT_EQ(run_with_json({"prove", public_data("msccl") + "/" + name}).code, same_order ? 0 : 1);
    const JsonField proof = results()["targets"].at(0)["proof"];
    EXPECT_EQ(proof["obligations"]["provenance"].text(), "proved") << name;
    EXPECT_EQ(proof["obligations"]["replica-identity"].text(), same_order ? "proved" : "failed");
    for (std::size_t rank = 0; rank < expected[name]["chunks_sent"].size(); ++rank) {
      EXPECT_EQ(proof["traffic"].at(0)["sent_chunks"].at(rank).whole(0, 999),
                expected[name]["chunks_sent"].at(rank).whole(0, 999));
    }
  }
}

TEST_F(TraceCommand, ShowsTheTextbooksRing) {
  EXPECT_THAT(run({"trace", "ring", "--ranks", "4", "--count", "4"}).out, testing::EndsWith(R"(
start  [   1    1    1    1] [  10   10   10   10] [ 100  100  100  100] [1000 1000 1000 1000]
rs 1   [   1    1    1 1001] [  11   10   10   10] [ 100  110  100  100] [1000 1000 1100 1000]
rs 2   [   1    1 1101 1001] [  11   10   10 1011] [ 111  110  100  100] [1000 1110 1100 1000]
rs 3   [   1 1111 1101 1001] [  11   10 1111 1011] [ 111  110  100 1111] [1111 1110 1100 1000]
ag 1   [1111 1111 1101 1001] [  11 1111 1111 1011] [ 111  110 1111 1111] [1111 1110 1100 1111]
ag 2   [1111 1111 1101 1111] [1111 1111 1111 1011] [ 111 1111 1111 1111] [1111 1110 1111 1111]
ag 3   [1111 1111 1111 1111] [1111 1111 1111 1111] [1111 1111 1111 1111] [1111 1111 1111 1111]
)"));
}

TEST_F(TraceCommand, ShowsAFaultAndFails) {
  const Ended ended = run({"trace", "planted:schedule-shifted", "--ranks", "2", "--out-of-place"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, AllOf(HasSubstr("start   [  ?   ?]"), HasSubstr("step 1  [11*  11]")));
}

TEST_F(TraceCommand, DrawsEveryMessageAndKeepsNamesAsText) {
  folder.write("<b>&.xml", two_gpu_ring());
  ASSERT_EQ(run({"trace", "<b>&.xml", "--svg", "a.svg"}).code, 0);
  pugi::xml_document svg;
  ASSERT_TRUE(svg.load_file((folder / "a.svg").c_str()));
  EXPECT_EQ(svg.select_nodes("//line[@marker-end]").size(), 4);
  EXPECT_THAT(svg.child("svg").child_value("title"), testing::StartsWith("<b>&.xml"));
}

TEST_F(Prove, KernelsAreProvedAndThenRunBetweenProcesses) {
  const std::string own = built("libroot_kernel.so");
  const Ended ended = run_with_json({"check", "one-shot@shm", "two-shot@shm", own, own + "@shm",
                                     "--ranks", "2,3,8", "--cases", "900"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  for (const JsonField& target : results()["targets"].items()) {
    EXPECT_EQ(target["proof"]["obligations"]["races"].text(), "proved");
    EXPECT_EQ(target["cases"].integer(0, 9999), 900);
  }
}

TEST_F(Prove, ARaceInAKernelNamesBothLinesAndReplays) {
  EXPECT_EQ(run_with_json({"check", "planted:kernel-no-exit-barrier"}).code, 1);
  EXPECT_THAT(
      findings().at(0)["message"].text(),
      testing::ContainsRegex("kernel_faults.cpp:[0-9]+ .* writes .* read at kernel_faults"));
  EXPECT_EQ(run({"replay", findings().at(0)["replay"].text()}).code, 1);
}

}  // namespace
}  // namespace lockstep
