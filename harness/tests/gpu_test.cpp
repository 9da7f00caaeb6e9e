// These tests run the targets for real GPUs on the simulator and a stand-in for NCCL. They are not
// evidence that those work on a real GPU.

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class StandIn : public Program {
 protected:
  void SetUp() override {
    LOCKSTEP_NEEDS("stand-in/bin/lockstep");
    binary = built("stand-in/bin/lockstep");
  }

  static std::string planted(const std::string& name) {
    return "nccl:" + built("stand-in/lib/lockstep/planted-nccl.so") + ":" + name;
  }
};

TEST_F(StandIn, EveryRowOfGpuCheckPassesOnSeveralGpusAndOnOne) {
  binary = LOCKSTEP_SOURCE_DIR "/scripts/gpu-check";
  for (const char* gpus : {"3", "1"}) {
    environment["STAND_IN_GPUS"] = gpus;
    const Ended ended = run({"--prefix", built("stand-in"), "--quick"});
    EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
    EXPECT_THAT(ended.out, HasSubstr(" 0 failed"));
    EXPECT_THAT(ended.out, HasSubstr("PASS  arithmetic beside the simulator"));
  }
}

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

TEST_F(StandIn, ABenchmarkChecksWhatItTimed) {
  EXPECT_EQ(run_with_json({"bench", planted("gpu_one_stale_element"), "-b", "40K", "-e", "40K",
                           "-N", "1", "-n", "3", "--link-bandwidth", "1GB/s"})
                .code,
            1);
  EXPECT_EQ(results()["measurements"].size(), 0);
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
