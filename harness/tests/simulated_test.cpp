// Targets on simulated GPUs, from the command line to the verdict.

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

class Simulated : public Program {
 protected:
  void SetUp() override { LOCKSTEP_NEEDS("libcuda_test_shared.so"); }

  static std::string example() { return built("libcuda_plugin.so") + "@sim"; }
  static std::string planted(const std::string& name) {
    return built("planted-cuda.so") + ":" + name + "@sim";
  }

  Ended check_oddity(const std::string& name, const Words& more = {},
                     const std::string& build = "shared") {
    Words words{"check",        built("libcuda_test_" + build + ".so") + ":" + name + "@sim",
                "--collective", "broadcast",
                "--ranks",      "2",
                "--cases",      "100"};
    words.insert(words.end(), more.begin(), more.end());
    return run_with_json(words);
  }

  JsonField checked() const { return results()["targets"].at(0); }
  std::string file(const std::string& name) const { return read_file(folder / name, 1 << 24); }
};

TEST_F(Simulated, TheExamplePassesInEveryWorldAndIsLabelledEverywhere) {
  const Ended ended = run_with_json({"check", example(), "--cases", "30", "--graphs", "--strict",
                                     "--junit", "junit.xml", "--textfile", "metrics.prom"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr(" s on simulated GPUs"));
  EXPECT_THAT(ended.out, HasSubstr("worlds of 2..8"));
  EXPECT_THAT(ended.out, HasSubstr("not simulated: sizes beyond"));
  EXPECT_TRUE(checked()["simulated"].boolean());
  EXPECT_EQ(checked()["cases"].integer(0, 100), 30);
  EXPECT_THAT(file("junit.xml"), HasSubstr(R"(name="simulated" value="true")"));
  EXPECT_THAT(file("metrics.prom"), HasSubstr(R"(simulated="true")"));
  ASSERT_EQ(run({"report", "results.json", "--html", "page.html"}).code, 0);
  EXPECT_THAT(file("page.html"), HasSubstr("on simulated GPUs"));
}

TEST_F(Simulated, OurKernelsAndAUsersPassStrictly) {
  const Ended ended = run(
      {"check", "one-shot@sim", "two-shot@sim", built("libroot_kernel_cuda.so") + "@sim", "--ranks",
       "3", "--dtype", "i8,bf16,f32", "--op", "sum,max", "--cases", "60", "--graphs", "--strict"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("5 assumptions"));
}

TEST_F(Simulated, TheCountAtWhichTheKernelsChangeIsFound) {
  const Ended ended = check_oddity("kernel-from-50-words");
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("threshold: its kernels change at 50 elements of u32"));
}

TEST_F(Simulated, ARaceIsExplainedAndShrunkAndReplaysEveryTime) {
  const Ended ended = run_with_json({"check", planted("cuda-no-end-barrier")});
  ASSERT_EQ(ended.code, 1) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("shrunk from"));
  EXPECT_THAT(ended.out, HasSubstr("with machine seed"));
  EXPECT_THAT(ended.out, HasSubstr(".cu:"));
  EXPECT_THAT(ended.out, Not(HasSubstr("what the process has run before")));
  const std::string saved = findings().at(0)["replay"].text();
  const std::string message = findings().at(0)["message"].text();
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(run_with_json({"replay", saved}).code, 1);
    EXPECT_EQ(findings().at(0)["message"].text(), message);
    EXPECT_EQ(checked()["cases"].integer(0, 100), 1);
  }
  EXPECT_EQ(run({"replay", saved, "--target", example()}).code, 0);
}

TEST_F(Simulated, ACaseOfFormatOneStillReplays) {
  const Ended ended = run({"replay", sample("case-simulated-1.json")});
  EXPECT_EQ(ended.code, 1) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("in a CUDA graph"));
}

TEST_F(Simulated, ADeadlockAndAStrayAccessAreFoundWithoutATimeout) {
  for (const auto& [name, cause] : {std::pair{"cuda-flags-zeroed-late", "deadlock"},
                                    {"cuda-reads-past-end", "out-of-bounds"},
                                    {"cuda-misaligned-vector", "misaligned-access"}}) {
    const Ended ended = run_with_json({"check", planted(name), "--timeout", "1h"});
    ASSERT_EQ(ended.code, 1) << ended.out << ended.err;
    EXPECT_EQ(findings().at(0)["cause"].text(), cause);
    EXPECT_EQ(run({"replay", findings().at(0)["replay"].text()}).code, 1);
  }
}

TEST_F(Simulated, AnEpochOnTheHostFailsOnlyInGraphs) {
  const Words words{"check", planted("cuda-epoch-from-host"), "--ranks", "2", "--cases", "30"};
  EXPECT_EQ(run(words).code, 0);
  Words with_graphs = words;
  with_graphs.emplace_back("--graphs");
  const Ended ended = run(with_graphs);
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("in a CUDA graph"));
}

TEST_F(Simulated, AKnownFindingLetsTheCheckGoOn) {
  const Words words{"check", planted("cuda-lost-tail"), "--ranks", "2", "--cases", "25"};
  const auto with = [&](const char* flag) {
    Words all = words;
    all.insert(all.end(), {flag, "known.json"});
    return run_with_json(all);
  };
  with("--write-known");
  const Ended ended = with("--known");
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_EQ(checked()["cases"].integer(0, 100), 25);
}

TEST_F(Simulated, WarningsFailOnlyAStrictCheck) {
  EXPECT_EQ(check_oddity("sound", {"--strict"}).code, 0);
  for (const auto& [name, text] : {std::pair{"harmless-race", "no run was found"},
                                   {"converged-lanes", "relies on assumption 4"}}) {
    const Ended ended = check_oddity(name);
    EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
    EXPECT_THAT(ended.out, HasSubstr(text));
    EXPECT_EQ(run({"replay", findings().at(0)["replay"].text(), "--strict"}).code, 1);
  }
}

TEST_F(Simulated, AnErrorOnOneRankIsNotCalledADeadlock) {
  EXPECT_EQ(check_oddity("error-on-one-rank", {"--timeout", "1h"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  EXPECT_EQ(findings()[0]["cause"].text(), "error-returned");
}

TEST_F(Simulated, AnErrorWithNoReasonNamesTheCallOfCudaThatFailed) {
  EXPECT_THAT(check_oddity("empty-grid").out,
              HasSubstr("cudaLaunchKernel returned cudaErrorInvalid"));
}

TEST_F(Simulated, WhatCannotBeSimulatedExitsThreeAndNamesTheMend) {
  const auto expect_refusal = [](const Ended& ended, const char* text) {
    EXPECT_EQ(ended.code, 3) << ended.out << ended.err;
    EXPECT_THAT(ended.out + ended.err, HasSubstr(text));
    EXPECT_THAT(ended.out, Not(testing::ContainsRegex("PASS|FAIL")));
  };
  expect_refusal(check_oddity("sound", {}, "static"), "-cudart shared");
  expect_refusal(check_oddity("harmless-race", {}, "no_ptx"), "PTX");
  expect_refusal(check_oddity("unmodelled"), "multimem");
  expect_refusal(check_oddity("endless", {"--timeout", "0.1s"}), "still at work");
  expect_refusal(run({"check", example(), "--ranks", "9"}), "9 ranks");
}

TEST_F(Simulated, ItIsNeverTimed) {
  const Ended ended = run({"bench", example()});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("never timed"));
}

TEST_F(Simulated, ItIsSuggestedWhereThereIsNoGpu) {
  environment["CUDA_VISIBLE_DEVICES"] = "";
  const Ended ended = run({"check", built("libcuda_plugin.so")});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.err, HasSubstr(example() + " runs it"));
}

TEST_F(Simulated, TrainingMatchesPyTorchAndHasNoTimes) {
  const std::string data = LOCKSTEP_SOURCE_DIR "/trainers/tests/data/logistic-ragged";
  const Ended ended =
      run_with_json({"train", data + "/job.json", "--device", "sim", "--ranks", "2"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  const JsonField expected = JsonField::read(data + "/expected.json")["loss"];
  const std::size_t last = expected.size() - 1;
  EXPECT_NEAR(results()["loss"].at(last).number(0, 99), expected.at(last).number(0, 99), 1e-13);
  EXPECT_EQ(results()["findings"].size(), 0) << ended.out;
  EXPECT_TRUE(results()["simulated"].boolean());
  EXPECT_TRUE(results()["step_seconds"].at(0).is_null());
  EXPECT_THAT(ended.out, HasSubstr("on simulated GPUs"));
  EXPECT_THAT(ended.out, Not(HasSubstr(" ms")));
}

}  // namespace
}  // namespace lockstep
