// Checks and training on the targets for real GPUs.

#include <csignal>

#include "harness/tests/stand_in.hpp"

namespace lockstep {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(StandIn, RanksOnOneGpuAreLabelled) {
  environment["STAND_IN_GPUS"] = "1";
  const Ended ended =
      run_with_json({"check", "nccl", "auto@cuda", "--ranks", "2", "--cases", "20"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("evidence of correctness only"));
  EXPECT_TRUE(results()["targets"].at(1)["shared_gpu"].boolean());
}

TEST_F(StandIn, AnAsynchronousErrorIsAFinding) {
  const Ended ended = run_with_json({"check", "nccl", "--ranks", "2", "--cases", "30", "--dtype",
                                     "f32", "--op", "sum", "--env", "STAND_IN_FAILS_AT=14"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(findings().at(0)["message"].text(), HasSubstr("remote error"));
}

TEST_F(StandIn, AnErrorOfNcclInsideAFunctionIsAFinding) {
  for (const auto& [name, code] : {std::pair{"gpu_passes_error_on", 1}, {"gpu_drops_error", 0}}) {
    EXPECT_EQ(run_with_json({"check", planted(name), "--ranks", "2", "--cases", "2"}).code, code);
    EXPECT_THAT(findings().at(0)["message"].text(), HasSubstr("invalid peer"));
  }
}

TEST_F(StandIn, AForcedAlgorithmSkipsWhatItLacksAndIsSavedForReplay) {
  ASSERT_EQ(run_with_json({"check", "nccl+NCCL_ALGO=Tree", "--ranks", "2", "--cases", "100"}).code,
            0);
  EXPECT_GT(results()["targets"].at(0)["skipped_cases"].integer(0, 1 << 20), 0);
  EXPECT_EQ(run({"check", "nccl", "--ranks", "2", "--env", "NCCL_ALGO=Unknown"}).code, 3);

  run_with_json({"check", planted("gpu_lost_tail"), "--ranks", "2", "--cases", "5", "--env",
                 "NCCL_PROTO=LL", "--env", "TOKEN=hunter2"});
  const std::string saved = findings().at(0)["replay"].text();
  EXPECT_EQ(JsonField::read(folder / saved)["env"].keys(), Words{"NCCL_PROTO"});
  EXPECT_EQ(run({"replay", saved}).code, 1);
}

TEST_F(StandIn, TrainingMatchesPyTorchAndOneProcess) {
  for (const std::string job : {"adamw-clip-warmup", "logistic-ragged", "tokens-padded"}) {
    const std::string data = LOCKSTEP_SOURCE_DIR "/trainers/tests/data/" + job;
    const Ended ended =
        run_with_json({"train", data + "/job.json", "--device", "cuda", "--ranks", "2"});
    ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
    const JsonField expected = JsonField::read(data + "/expected.json")["loss"];
    const std::size_t last = expected.size() - 1;
    EXPECT_NEAR(results()["loss"].at(last).number(0, 99), expected.at(last).number(0, 99), 1e-13);
  }
}

TEST_F(StandIn, ABrokenLinkIsNotBlamedOnTheTarget) {
  environment["STAND_IN_GPUS"] = "1";
  for (const std::string& target : Words{"nccl", "ring@nccl", planted("sound_on_gpu")}) {
    const Ended ended =
        run({"check", target, "--ranks", "2", "--cases", "5", "--env", "NCCL_NET=IB"});
    EXPECT_EQ(ended.code, 3) << target;
    EXPECT_THAT(ended.out + ended.err, HasSubstr("first exchange between the ranks failed"));
  }
}

TEST_F(StandIn, TheEndsOfAScheduleMayGroupTheirTransfersDifferently) {
  const Ended ended =
      run({"check", built("libuneven_schedule.so") + "@nccl", "--ranks", "2", "--cases", "10"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(StandIn, EverySeedFindsTheAverageThatOneRankOfNcclLeavesUnwritten) {
  environment["STAND_IN_VERSION"] = "22809";
  for (const char* seed : {"1", "2", "3"}) {
    const int process = start({"check", "nccl", "--ranks", "1", "--dtype", "f32", "--seed", seed});
    // The rest of the sweep would take long on a simulator.
    wait_until([&] {
      const std::string text = output_so_far() + output_so_far("stderr");
      return text.find("FAIL") != std::string::npos || text.find("PASS") != std::string::npos;
    });
    ::kill(process, SIGINT);
    EXPECT_THAT(finish().out, HasSubstr("element 4,096: got"));
  }
}

TEST_F(StandIn, ARefusalOfOneTypeLeavesTheOthersToBeJudged) {
  const Ended ended = bench({"nccl+NCCL_ALGO=NVLS", "--collective", "reduce_scatter", "-d",
                             "int8,float", "--allow-skips"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_EQ(results()["measurements"].size(), 2);
  EXPECT_GT(results()["targets"].at(0)["skipped_cases"].integer(0, 99), 0);
}

TEST_F(StandIn, TheEnvironmentCannotChangeWhetherACommunicatorBlocks) {
  const Ended ended = run({"check", planted("sound_on_gpu"), "--ranks", "2", "--cases", "5",
                           "--env", "NCCL_COMM_BLOCKING=0"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(take_log(), Not(Contains("start non-blocking")));
  run({"check", "nccl", "--ranks", "2", "--cases", "5", "--env", "NCCL_COMM_BLOCKING=1"});
  EXPECT_THAT(take_log(), Contains("start non-blocking"));
}

// The simulator goes by allocations, as compute-sanitizer does.
TEST_F(StandIn, AStrayReadLeavesAnExactAllocation) {
  const auto code_of = [&](const std::string& name) {
    return bench({built("planted-cuda.so") + ":" + name + "@cuda", "--ranks", "1"}).code;
  };
  EXPECT_EQ(code_of("cuda-reads-past-end"), 0);
  environment["LOCKSTEP_EXACT_BUFFERS"] = "1";
  EXPECT_EQ(code_of("cuda-reads-past-end"), 1);
  const Ended ended = run({"check", "one-shot@cuda", "--ranks", "2", "--cases", "20", "--graphs"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(StandIn, NcclsOtherCollectivesPassWithAndWithoutFunctionsOfTheirOwn) {
  for (const std::string version : {"22800", "22707"}) {
    environment["STAND_IN_VERSION"] = version;
    const Ended ended =
        run({"check", "nccl", "--ranks", "3", "--cases", "100", "--dtype", "f32,i8", "--op",
             "sum,mulsum", "--collective", "all_to_all,reduce,gather,scatter,send_recv"});
    EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
    const Words log = take_log();
    for (const char* function : {"ncclAlltoAll", "ncclGather", "ncclScatter"})
      EXPECT_EQ(testing::Value(log, Contains(StartsWith(function))), version == "22800")
          << function;
  }
}

TEST_F(StandIn, APremultipliedSumPassesInEveryType) {
  const Ended ended = bench({"nccl", "-o", "mulsum", "--placement", "out-of-place", "-d",
                             "i8,u8,i32,u32,i64,u64,f16,bf16,f32,f64,f8e4m3,f8e5m2"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_EQ(results()["measurements"].size(), 12);
}

TEST(Ptx, FlagsAreSystemScopeAndDataMovesSixteenBytesAtATime) {
  LOCKSTEP_NEEDS("collectives/backends/gpu");
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(built("collectives/backends/gpu"))) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("policy") || !name.ends_with(".ptx")) continue;
    ++files;
    const std::string ptx = read_file(entry.path(), 1 << 28);
    std::size_t kernels = 0;
    for (std::size_t at = ptx.find(".entry"); at != std::string::npos; ++kernels) {
      const std::size_t next = ptx.find(".entry", at + 1);
      const std::string_view kernel = std::string_view(ptx).substr(at, next - at);
      const auto has = [&](const char* text) { return kernel.find(text) != std::string::npos; };
      EXPECT_TRUE(has("st.release.sys") && has("ld.acquire.sys") && has("%globaltimer"));
      EXPECT_TRUE(has("bar.sync") && has(".v4."));
      // Loads through the read-only cache ignore an acquire.
      EXPECT_FALSE(has("ld.global.nc"));
      at = next;
    }
    EXPECT_EQ(kernels, 14) << name;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace lockstep
