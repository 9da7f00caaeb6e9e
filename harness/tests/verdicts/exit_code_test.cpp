// Exit 0 means that all that was named was judged, and that no violation was met.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <lockstep/gtest.hpp>

#include "collectives/support/files.hpp"
#include "collectives/types/element.hpp"
#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using ExitCode = Program;
using ExitCodeOnMpi = Functions;

TEST_F(ExitCode, WhatWasNamedAndNotJudgedIsThreeUnlessAllowed) {
  const std::string schedule = built("libtest_schedules.so") + ":pairwise";
  const Words few{"--cases", "40"};
  const Words quick{"-e", "8", "-N", "1", "--link-bandwidth", "1GB/s"};
  for (const auto& [arguments, missing] : std::vector<std::pair<Words, std::string>>{
           {Words{"check", plugin("no-all-reduce"), "--ranks", "2"} + few, "all_reduce"},
           {Words{"check", plugin("up-to-4"), "--ranks", "2,5"} + few, "5 ranks"},
           {Words{"check", plugin("up-to-4"), "--ranks", "2", "--dtype", "f32,bf16"} + few,
            "type bf16"},
           {Words{"check", plugin("up-to-4"), "--ranks", "2", "--op", "sum,max"} + few,
            "operator max"},
           {Words{"check", plugin("up-to-4"), "--ranks", "2", "--collective",
                  "all_reduce,all_gather"} +
                few,
            "all_gather"},
           {Words{"check", "ring", "--ranks", "2", "--collective", "all_gather", "--op", "max"} +
                few,
            "operator max"},
           {Words{"check", "tree", "--ranks", "4", "--collective", "all_gather", "--expect-traffic",
                  "ring"} +
                few,
            "--expect-traffic"},
           {{"check", "ring", "--ranks", "2,3", "--cases", "1"}, "2 ranks"},
           {{"prove", schedule, "--ranks", "2,3"}, "3 ranks"},
           {{"prove", schedule, "--ranks", "2", "--collective", "all_reduce,broadcast"},
            "broadcast"},
           {Words{"bench", plugin("up-to-4"), "-d", "f32,f64"} + quick, "type f64"},
           {Words{"bench", plugin("up-to-4"), "--ranks", "2,5"} + quick, "5 ranks"}}) {
    SCOPED_TRACE(joined(arguments, " "));
    const Ended ended = run_with_json(arguments);
    EXPECT_EQ(ended.code, 3);
    EXPECT_THAT(ended.out, HasSubstr("not judged in any case that moves data: " + missing));
    EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
    EXPECT_THAT(results()["targets"].at(0)["not_judged"].at(0).text(), HasSubstr(missing));
    const Ended allowed = run(arguments + Words{"--allow-skips"});
    EXPECT_EQ(allowed.code, 0);
    EXPECT_THAT(allowed.out, HasSubstr(missing));
  }
}

TEST_F(ExitCode, ATargetThatCannotRunHereIsAnAllowedSkipButNoPass) {
  environment["CUDA_VISIBLE_DEVICES"] = "";
  const Words check{"check", "nccl", "ring", "--cases", "20"};
  EXPECT_EQ(run(check).code, 3);
  EXPECT_EQ(run_with_json(check + Words{"--allow-skips"}).code, 0);
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
  EXPECT_EQ(results()["targets"].at(1)["verdict"].text(), "pass");
}

TEST_F(ExitCode, ASmallLimitStillCoversWhatWasNamed) {
  const Words named{"--ranks", "2..5", "--dtype", "i8,f16,f64", "--op", "min,prod"};
  EXPECT_EQ(run(Words{"check", "ring", "--cases", "8"} + named).code, 0);
  EXPECT_EQ(run(Words{"check", "ring", "--time", "1us"} + named).code, 0);
  EXPECT_EQ(run({"check", "ring", "--dtype", "all", "--op", "all", "--cases", "3"}).code, 0);
  EXPECT_EQ(run({"check", "--collective", "all_reduce,broadcast", "--cases", "20"}).code, 0)
      << "the kernels have no broadcast, but nobody named them";
}

TEST_F(ExitCode, StartUpIsNotPaidForOutOfTheTime) {
  EXPECT_EQ(run_with_json({"check", plugin("slow-create"), "--ranks", "2", "--time", "1s",
                           "--timeout", "500ms"})
                .code,
            0);
  EXPECT_GT(results()["targets"].at(0)["cases"].whole(0, SIZE_MAX), 10);
}

TEST_F(ExitCode, AFileThatCannotBeWrittenHidesNoViolationAndStopsNoOther) {
  environment["TMPDIR"] = folder.path();
  const Words flags{"--json", "--junit", "--textfile", "--write-known"};
  for (const std::string& broken : flags) {
    for (const auto& [target, code] : {std::pair{"planted:lost-tail", 1}, {"ring", 3}}) {
      Words check{"check", target, "--ranks", "2", "--cases", "20"};
      for (const std::string& flag : flags) {
        std::filesystem::remove(folder / flag.substr(2));
        check = check + Words{flag, flag == broken ? "/dev/full" : flag.substr(2)};
      }
      EXPECT_EQ(run(check).code, code) << broken;
      for (const std::string& flag : flags)
        EXPECT_EQ(std::filesystem::exists(folder / flag.substr(2)), flag != broken) << flag;
    }
  }
  std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
  folder.write("wrong.log", log.replace(log.find("51.59       0"), 13, "51.59       9"));
  for (const Words& arguments :
       {Words{"train", "--allreduce", "planted:missing-world-scale", "--save", "/dev/full"},
        {"compare", sample("nccl-2025.log"), "--to", "wrong.log", "--markdown", "/dev/full"},
        {"import", "wrong.log", "--textfile", "/dev/full"},
        {"trace", "planted:schedule-shifted", "--svg", "/dev/full"}}) {
    EXPECT_EQ(run_with_json(arguments).code, 1) << arguments[0];
    EXPECT_EQ(results()["kind"].text(), arguments[0]);
  }
}

TEST_F(ExitCode, ARunComparedWithItselfShowsNothing) {
  const Words compare{"compare", sample("nccl-2025.log"), "--to", sample("nccl-2025.log")};
  EXPECT_THAT(run(compare).out, HasSubstr("SKIP  it was compared with itself"));
  EXPECT_EQ(run(compare + Words{"--strict"}).code, 3);
}

TEST_F(ExitCode, TrainingHoldsOnlyWhatItJudged) {
  const Words train{"train", "--ranks", "2", "--checkpoint", "c", "--resume"};
  ASSERT_EQ(run(train).code, 0);
  const Ended resumed = run_with_json(train + Words{"--allreduce", "planted:lost-tail"});
  EXPECT_EQ(resumed.code, 0);
  EXPECT_THAT(resumed.out, HasSubstr("nothing was left to judge"));
  EXPECT_THAT(resumed.out, Not(HasSubstr("PASS")));
  EXPECT_EQ(results()["verdict"].text(), "skipped");

  folder.write("job.json", R"({"dtype": "bf16", "tensors": ")" LOCKSTEP_SOURCE_DIR
                           R"(/trainers/tests/data/logistic-ragged/inputs.safetensors",
    "model": {"kind": "mlp", "widths": [6, 3], "activation": "tanh", "loss": "cross_entropy"},
    "optimizer": {"kind": "sgd", "lr": 0.1}, "batches": [[0, 1, 2, 3, 4, 5, 6, 7]]})");
  EXPECT_EQ(run({"train", "job.json", "--ranks", "128", "--allreduce", plugin("zero-bf16")}).code,
            1)
      << "only 8 ranks have rows, so only 8 round";
  // With a row for every rank, bf16 may lose everything.
  std::string job = read_file(folder / "job.json", 1 << 20);
  folder.write("job.json", job.replace(job.find("[[0,"), 2, "[[" + joined(Words(120, "0")) + ", "));
  const Words unbounded{"train", "job.json", "--ranks", "128", "--allreduce", plugin("zero-bf16")};
  const Ended ended = run(unbounded);
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.out, HasSubstr("would have let a gradient of zero pass"));
  EXPECT_EQ(run(unbounded + Words{"--allow-skips"}).code, 0);
}

TEST_F(ExitCode, EveryCopyUnderALauncherDoesWhatLaunchesNoRanks) {
  std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
  folder.write("wrong.log", log.replace(log.find("51.59       0"), 13, "51.59       9"));
  environment = {{"PMI_RANK", "1"}, {"PMI_SIZE", "2"}};
  for (const auto& [arguments, code] : std::vector<std::pair<Words, int>>{
           {{"compare", sample("nccl-2025.log"), "--to", "wrong.log"}, 1},
           {{"import", "wrong.log"}, 1},
           {{"prove", "planted:schedule-shifted", "--ranks", "2"}, 1},
           {{"no-such-command"}, 2},
           {{"check", "--no-such-flag"}, 2},
           {{"check", "no-such-target"}, 2},
           {{"train", "no-such-job.json"}, 2},
           {{"selftest", "no-such-fault"}, 2}}) {
    EXPECT_EQ(run(arguments).code, code) << joined(arguments, " ");
  }
  for (const Words& arguments : {Words{"check", "ring"},
                                 {"bench", "ring"},
                                 {"train"},
                                 {"selftest"},
                                 {"replay", sample("case-calls-1.json")}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 0);
    EXPECT_EQ(ended.out, "");
    EXPECT_THAT(ended.err, HasSubstr("copy 1 of 2 has judged nothing"));
  }
}

TEST_F(ExitCode, PassesGivesItsVerdictInEveryCopyOfATest) {
  ::setenv("PMI_RANK", "1", 1);
  ::setenv("PMI_SIZE", "2", 1);
  const Words flags{"--ranks", "2", "--cases", "20", "--out", folder.path()};
  EXPECT_FALSE(passes("planted:lost-tail", flags));
  EXPECT_THAT(passes("ring", flags).message(), HasSubstr("PASS  ring"));
  ::unsetenv("PMI_RANK");
  ::unsetenv("PMI_SIZE");
}

/// The target's own log is the witness: it says what ran, and whether anything was done wrong.
RC_GTEST_FIXTURE_PROP(ExitCode, IsNeverZeroWithAViolationOrWithSomethingUnjudged, ()) {
  const auto some_of = [](const Words& all) {
    const auto count = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 3));
    return *rc::gen::unique<Words>(count, rc::gen::elementOf(all));
  };
  const auto maybe = [&](const Words& all) {
    return *rc::gen::arbitrary<bool>() ? some_of(all) : Words();
  };
  const Words faults = *rc::gen::unique<Words>(
      2, rc::gen::elementOf(Words{"crashes-in-place", "fails-when-empty", "wrong-on-4-ranks",
                                  "wrong-at-fives", "changes-f64-input", "flushes", "lacks-max",
                                  "lacks-3-ranks", "lacks-f64-sums", "lacks-all-reduce"}));
  const std::map<std::string, Words> named{{"--ranks", some_of({"1", "2", "3", "4"})},
                                           {"--dtype", maybe({"f32", "f64", "u64", "u64", "bf16"})},
                                           {"--op", maybe({"sum", "sum", "max"})},
                                           {"--collective", maybe({"all_reduce", "broadcast"})}};
  Words check{"check", plugin("chosen"), "--no-training", "--seed",
              std::to_string(*rc::gen::arbitrary<std::uint16_t>())};
  check = check + *rc::gen::element(Words{"--cases", "2"}, Words{"--cases", "8"},
                                    Words{"--cases", "60"}, Words{"--time", "1ms"});
  for (const auto& [flag, values] : named) {
    if (!values.empty()) check = check + Words{flag, joined(values, ",")};
  }
  environment["FAULTS"] = joined(faults);
  folder.write("calls.log", "");
  const Ended ended = run(check);
  RC_LOG() << joined(check, " ") << "\n" << ended.out << ended.err;
  RC_TAG(ended.code);

  const Words lines = split(read_file(folder / "calls.log", 1 << 28), '\n');
  RC_ASSERT((ended.code == 1) == contains(lines, "violation"));
  if (ended.code != 0) return;
  std::set<std::string> judged;
  for (const std::string& line : lines) {
    const Words fields = split(line, ' ');
    if (fields.size() != 6 || fields[5] == "0") continue;
    judged.insert(fields[1]);
    if (fields[1] == "1" && named.at("--ranks") != Words{"1"}) continue;
    judged.insert(name_of(static_cast<Collective>(std::stoi(fields[2]))));
    judged.insert(name_of(static_cast<DType>(std::stoi(fields[3]))));
    if (fields[4] != "-1") judged.insert(name_of(static_cast<Op>(std::stoi(fields[4]))));
  }
  RC_ASSERT(!named.at("--collective").empty() || judged.contains("all_reduce"));
  for (const auto& [flag, values] : named) {
    for (const std::string& value : values) RC_ASSERT(judged.contains(value));
  }
}

TEST_F(ExitCodeOnMpi, AnErrorOfTheLibraryInsideTheFunctionIsAFinding) {
  for (const char* name : {"passes_an_error_on", "drops_an_error", "passes_a_returned_error_on"}) {
    const Ended ended = check(name, "2", {"--cases", "40", "--dtype", "f32,f64", "--op", "sum"});
    EXPECT_EQ(ended.code, 1) << name;
    EXPECT_THAT(of_findings("message"), ElementsAre(HasSubstr("MPI_ERR_TYPE"))) << name;
  }
  EXPECT_EQ(run({"bench", function("passes_an_error_on"), "-e", "8K", "-f", "32", "-N", "1"}).code,
            1);
}

TEST_F(ExitCodeOnMpi, DecliningAfterAcceptingIsAFinding) {
  const std::string declined = "declined-but-supported";
  EXPECT_EQ(check("wrong_then_declines", "2", sums).code, 1);
  EXPECT_THAT(of_findings("cause"), testing::UnorderedElementsAre(declined, "wrong-value"));
  for (const char* name : {"declines_large_calls", "declines_late"}) {
    EXPECT_EQ(check(name, "2", sums + Words{"--cases", "100"}).code, 1);
    ASSERT_THAT(of_findings("cause"), ElementsAre(declined));
    EXPECT_EQ(run({"replay", of_findings("replay")[0]}).code, 1);
  }
  EXPECT_EQ(
      run({"bench", function("declines_large_calls"), "-e", "8K", "-f", "32", "-N", "1"}).code, 1);
  EXPECT_EQ(run({"train", "--allreduce", function("declines_late"), "--ranks", "2"}).code, 1);
}

TEST_F(ExitCodeOnMpi, AWarningHidesNoViolation) {
  EXPECT_EQ(check("warning_hides_violation", "2", sums).code, 1);
  EXPECT_THAT(of_findings("severity"), Contains("violation"));
}

TEST_F(ExitCodeOnMpi, AWrongResultLeavesNoPropertyHeldThatWasNotJudged) {
  EXPECT_EQ(check("wrong", "2").code, 1);
  const JsonField properties = results()["targets"].at(0)["properties"];
  const auto held = [&](const char* property) {
    return properties[property]["cases"].whole(0, SIZE_MAX) -
           properties[property]["failed"].whole(0, SIZE_MAX);
  };
  for (const char* property :
       {"result", "replica-identity", "gradient-equivalence", "shard-weighting"})
    EXPECT_EQ(held(property), 0) << property;
  EXPECT_GT(held("memory"), 0);
}

TEST_F(ExitCodeOnMpi, OnlyRequestsOfTheFunctionsOwnMayStayOpen) {
  for (const char* name : {"leaves_a_receive_into_the_output", "forgets_its_private_sends"}) {
    EXPECT_EQ(check(name, "1", sums).code, 1) << name;
    EXPECT_THAT(of_findings("cause"), Contains("leaked-request"));
  }
}

TEST_F(ExitCodeOnMpi, SelftestRunsEveryFaultThatIsNamed) {
  environment["OMPI_MCA_pml"] = "none";
  EXPECT_EQ(run({"selftest", "lost-tail", "wildcard-race"}).code, 3);
}

}  // namespace
}  // namespace lockstep
