#include <csignal>

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"
#include "trainers/files/safetensors.hpp"
#include "trainers/tests/training.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class Train : public Program {
 protected:
  static std::string job(const std::string& name) {
    return LOCKSTEP_SOURCE_DIR "/trainers/tests/data/" + name + "/job.json";
  }
  double figure(const char* key) const { return results()[key].number(0, 1e9); }

  /// The largest difference between a saved file and the job's expected weights.
  double distance_from_pytorch(const std::string& name, const std::string& saved) const {
    const TensorFile wanted =
        TensorFile::read(std::filesystem::path(job(name)).replace_filename("expected.safetensors"));
    const TensorFile got = TensorFile::read(folder / saved);
    EXPECT_EQ(got.names(), wanted.names());
    double largest = 0;
    for (const std::string& tensor : wanted.names()) {
      const auto a = wanted.numbers(tensor, wanted.shape(tensor));
      const auto b = got.numbers(tensor, wanted.shape(tensor));
      largest = std::max(largest, largest_difference(a, b));
    }
    return largest;
  }
};

TEST_F(Train, GivesTheTextbooksFigures) {
  ASSERT_EQ(
      run_with_json({"train", job("textbook-100-steps"), "--ranks", "4", "--save", "w.safetensors"})
          .code,
      0);
  EXPECT_NEAR(results()["loss"].at(0).number(0, 9), 3.128060, 5e-7);
  EXPECT_NEAR(results()["loss"].at(99).number(0, 9), 0.525819, 5e-7);
  EXPECT_EQ(figure("replica_difference"), 0);
  EXPECT_LT(figure("parameter_error"), 1e-14);
  EXPECT_LT(distance_from_pytorch("textbook-100-steps", "w.safetensors"), 1e-10);
  std::uint64_t sent = 0;
  for (const JsonField& rank : results()["sent_elements"].items()) sent += rank.whole(0, 999);
  EXPECT_EQ(sent, 2 * 3 * 161);
}

TEST_F(Train, CatchesAPlainMeanOverUnequalShards) {
  Words train{"train", job("textbook-one-step"), "--shards", "10,14,20,20"};
  EXPECT_EQ(run_with_json(train).code, 0);
  EXPECT_LT(figure("gradient_error"), 1e-15);
  train.insert(train.end(), {"--weighting", "plain"});
  const Ended ended = run_with_json(train);
  EXPECT_EQ(ended.code, 1);
  EXPECT_NEAR(figure("gradient_error"), 0.122, 0.0005);
  EXPECT_THAT(ended.out, HasSubstr("plain mean"));
  EXPECT_EQ(results()["findings"].at(0)["property"].text(), "shard-weighting");
}

TEST_F(Train, MatchesPyTorchOverEachKindOfMpiTarget) {
  LOCKSTEP_NEEDS("libring_allreduce.so");
  for (const std::string& target :
       Words{"tree@mpi", "mpi", "mpi:" + built("libring_allreduce.so") + ":ring_allreduce"}) {
    for (const char* strategy : {"ddp", "zero1", "zero2", "fsdp"}) {
      const Ended ended =
          run_with_json({"train", job("tokens-padded"), "--ranks", "7", "--accumulate", "2",
                         "--allreduce", target, "--strategy", strategy, "--save", "w"});
      ASSERT_EQ(ended.code, 0) << ended.out;
      EXPECT_LT(distance_from_pytorch("tokens-padded", "w"), 1e-10);
    }
    const bool unknown = target == "mpi";
    EXPECT_EQ(refusal([&] {
                results()["sent_elements"].at(0).whole(1, SIZE_MAX);
              }).ends_with("found null"),
              unknown);
  }
}

TEST_F(Train, RunsTheBuiltInJobsInEveryPrecision) {
  for (const Words& flags : {Words{"--model", "mlp", "--dtype", "f16"},
                             {"--model", "token_mlp", "--dtype", "bf16"},
                             {"--model", "routed_mlp", "--dtype", "f32"}}) {
    Words train{"train", "--run-out", "1:7", "--bucket-bytes", "1K"};
    train.insert(train.end(), flags.begin(), flags.end());
    EXPECT_EQ(run_with_json(train).code, 0) << flags[1];
    EXPECT_LT(results()["loss"].at(99).number(0, 9), results()["loss"].at(0).number(0, 9) / 2);
  }
}

TEST_F(Train, WorksOutAccumulationAndScalesTheLearningRate) {
  const Ended ended = run_with_json({"train", "--ranks", "8", "--micro-batch", "4", "--scale-lr"});
  EXPECT_THAT(ended.out,
              HasSubstr("effective batch 256 = micro-batch 4 x 8 accumulation steps x 8 ranks"));
  EXPECT_EQ(figure("collectives_per_step"), 1);
  EXPECT_DOUBLE_EQ(figure("learning_rate"), 0.08);
}

TEST_F(Train, NamesAStragglerAndEndsAStall) {
  EXPECT_EQ(run_with_json({"train", job("logistic-ragged"), "--delay", "2:50ms"}).code, 0);
  EXPECT_EQ(figure("straggler"), 2);
  const Ended stalled =
      run({"train", job("logistic-ragged"), "--delay", "2:1h", "--timeout", "2s"});
  EXPECT_EQ(stalled.code, 1);
  EXPECT_THAT(stalled.out, HasSubstr("rank 2 stalled"));
}

TEST_F(Train, ResumesAfterAKillToTheSameBits) {
  const Words train{"train", job("adamw-clip-warmup"), "--ranks", "3", "--strategy", "zero2"};
  const auto with = [&](const Words& more) {
    Words arguments = train;
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  };
  ASSERT_EQ(run(with({"--save", "unbroken"})).code, 0);

  const int pid = start(
      with({"--checkpoint", "c", "--checkpoint-every", "1", "--resume", "--delay", "0:300ms"}));
  wait_until([&] { return std::filesystem::exists(folder / "c"); });
  ::kill(pid, SIGKILL);
  finish();
  std::filesystem::copy(folder / "c", folder / "other");
  EXPECT_THAT(run(with({"--checkpoint", "c"})).err, HasSubstr("add --resume"));

  const Ended resumed = run_with_json(with({"--checkpoint", "c", "--resume", "--save", "resumed"}));
  EXPECT_THAT(resumed.out, HasSubstr("resumed at step"));
  EXPECT_EQ(results()["loss"].size(), 24);
  EXPECT_EQ(read_file(folder / "resumed", 1 << 20), read_file(folder / "unbroken", 1 << 20));
  EXPECT_EQ(run({"train", job("adamw-clip-warmup"), "--ranks", "5", "--checkpoint", "other",
                 "--resume", "--save", "five"})
                .code,
            0);
  EXPECT_LT(distance_from_pytorch("adamw-clip-warmup", "five"), 1e-10);
}

}  // namespace
}  // namespace lockstep
