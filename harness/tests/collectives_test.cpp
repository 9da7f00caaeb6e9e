// All-to-all, reduce, gather, scatter and send-recv, on each kind of target.

#include "collectives/support/files.hpp"
#include "collectives/tests/msccl_text.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;
using Collectives = Program;

const std::string last_five = "all_to_all,reduce,gather,scatter,send_recv";

TEST_F(Collectives, PassOnThreadsAndOnMpi) {
  Words targets{"ring", "tree"};
  if (!built("lockstep-worker-openmpi").empty()) targets.insert(targets.end(), {"ring@mpi", "mpi"});
  for (const std::string& target : targets) {
    const Ended ended = run({"check", target, "--collective", last_five, "--ranks", "3", "--dtype",
                             "f32,i32", "--cases", "300", "--strict"});
    EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
    EXPECT_THAT(ended.out, Not(HasSubstr("left out")));
  }
}

TEST_F(Collectives, APluginIsCalledInPlaceOnlyWhereItHasSaidSo) {
  const Ended ended = run({"check", built("libcollectives_plugin.so") + ":all", "--collective",
                           last_five, "--ranks", "3", "--cases", "300"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("all_to_all in place"));
}

TEST_F(Collectives, AnOlderPluginThatSetsEveryBitGetsOnlyThoseThatItKnew) {
  const std::string older = built("libcollectives_plugin.so") + ":older";
  EXPECT_EQ(run({"check", older, "--collective", "reduce", "--ranks", "2", "--cases", "20"}).code,
            3);
  ASSERT_EQ(run_with_json({"bench", older, "--collective", "all", "-d", "int32", "-b", "64", "-e",
                           "64", "-n", "1", "-N", "1"})
                .code,
            0);
  EXPECT_EQ(results()["sweeps"].size(), 4);
  EXPECT_TRUE(results()["complete"].boolean());
}

TEST_F(Collectives, SchedulesOfVersionOneAreStillRead) {
  const std::string library = built("libversion_1_schedules.so");
  EXPECT_EQ(run({"prove", library + ":right", "--ranks", "2"}).code, 0);
  EXPECT_EQ(run({"prove", library + ":wrong", "--ranks", "2"}).code, 1);
}

TEST_F(Collectives, AnAllToAllFileIsProvedAndRun) {
  const std::string file = folder.write(
      "a.xml", two_gpu_xml(R"(coll="alltoall" proto="Simple" nchunksperloop="2" inplace="0")",
                           {"0; s ip om; r im op; cpy im om"}));
  const Ended ended = run({"check", file, "--cases", "100"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(Collectives, AKnownFaultOfBothOlderReductionsCoversReduce) {
  const auto check_with = [&](const std::string& header, const std::string& collectives) {
    const std::string known = folder.write(
        "k.json",
        R"({"format": "lockstep/1", "kind": "known-findings", )" + header +
            R"("findings": [{"target": "planted:reduce-skips-root", "property": "result", "collectives": [)" +
            collectives + "]}]}");
    return run({"check", "planted:reduce-skips-root", "--collective", "reduce", "--ranks", "2",
                "--cases", "30", "--known", known})
        .code;
  };
  const std::string both = R"("all_reduce", "reduce_scatter")";
  EXPECT_EQ(check_with("", both), 0);
  EXPECT_EQ(check_with("", R"("all_reduce")"), 1);
  EXPECT_EQ(check_with(R"("exact_collectives": true, )", both), 1);
}

TEST_F(Collectives, AWrongOneGetsNoSpeedButTheCheckThatFindsIt) {
  const Ended ended = run({"bench", "planted:reduce-writes-everywhere", "--collective", "reduce",
                           "-e", "8", "-N", "1"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("check planted:reduce-writes-everywhere --collective reduce`"));
}

TEST_F(Collectives, EachIsExported) {
  ASSERT_EQ(run({"bench", "ring", "--collective", last_five, "-b", "1K", "-e", "1K", "-N", "1",
                 "--textfile", folder / "m.prom"})
                .code,
            0);
  const std::string metrics = read_file(folder / "m.prom", 1 << 20);
  for (const std::string& name : split(last_five, ',')) {
    EXPECT_THAT(metrics, testing::ContainsRegex(
                             "collective_bus_bandwidth_bytes_per_second\\{[^}]*collective=\"" +
                             name + "\""));
  }
}

TEST_F(Collectives, AMulsumIsCheckedOnlyOnRequest) {
  const Ended ended =
      run({"check", "ring", "--op", "mulsum", "--ranks", "2,5", "--cases", "400", "--strict"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(run({"check", "ring", "--ranks", "2", "--cases", "400"}).out,
              Not(HasSubstr("mulsum")));
}

}  // namespace
}  // namespace lockstep
