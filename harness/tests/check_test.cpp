#include <csignal>

#include <pugixml.hpp>

#include "harness/output/text/check_text.hpp"
#include "harness/tests/program.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;
using Check = Program;

TEST_F(Check, WithNoTargetChecksTheBuiltInsAndTrainers) {
  const Ended ended = run_with_json({"check"});
  ASSERT_EQ(ended.code, 0) << ended.out;
  EXPECT_EQ(results()["format"].text(), "lockstep/1");
  EXPECT_EQ(results()["kind"].text(), "check");
  std::uint64_t cases = 0;
  for (const JsonField& target : results()["targets"].items()) {
    EXPECT_EQ(target["verdict"].text(), "pass");
    EXPECT_GT(target["properties"]["shard-weighting"]["cases"].whole(0, SIZE_MAX), 0);
    cases += target["cases"].whole(0, SIZE_MAX);
  }
  EXPECT_GE(cases, 5000);
  EXPECT_THAT(ended.out + ended.err, Not(HasSubstr("\033"))) << "a log gets no terminal codes";
}

TEST_F(Check, CatchesEveryPlantedFaultAndBlamesNoSoundTarget) {
  const Ended ended = run_with_json({"selftest"});
  EXPECT_EQ(ended.code, 0) << ended.out;
  const auto faults = results()["faults"].items();
  ASSERT_EQ(faults.size(), planted_faults().size());
  const bool has_mpi =
      !built("lockstep-worker-openmpi").empty() || !built("lockstep-worker-mpich").empty();
  const bool has_simulator = !built("lockstep-worker-sim").empty();
  for (const JsonField& fault : faults) {
    const std::string name = fault["name"].text();
    const Planted::Kind kind = find_planted(name).kind;
    const bool can_run = (has_mpi || kind != Planted::Kind::in_mpi) &&
                         (has_simulator || kind != Planted::Kind::in_cuda);
    EXPECT_EQ(fault["outcome"].text(), can_run ? "caught" : "skipped") << name;
  }
  for (const JsonField& target : results()["sound_targets"].items()) {
    const std::string name = target["name"].text();
    const bool must_run = name.starts_with("planted:sound-cuda-") ? has_simulator : has_mpi;
    EXPECT_TRUE(target["outcome"].text() == "clean" || !must_run) << name;
  }
  EXPECT_GT(results()["mutation"]["caught"].whole(0, SIZE_MAX), 1000);
}

TEST_F(Check, AFailureIsSavedAndReplays) {
  const Ended ended =
      run_with_json({"check", "ring", "planted:lost-tail", "--cases", "200", "--junit", "j.xml"});
  EXPECT_EQ(ended.code, 1);
  const JsonField finding = results()["targets"].at(1)["findings"].at(0);
  EXPECT_EQ(finding["severity"].text(), "violation");
  EXPECT_EQ(finding["case"]["calls"].at(0)["count"].whole(0, SIZE_MAX), 1);

  const Ended replayed = run({"replay", finding["replay"].text()});
  EXPECT_EQ(replayed.code, 1);
  EXPECT_THAT(replayed.out, HasSubstr(finding["message"].text()));
  EXPECT_EQ(run({"replay", finding["replay"].text(), "--target", "tree"}).code, 0);
  EXPECT_THAT(run({"replay", "results.json"}).err, HasSubstr("\"replay\" names one"));

  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_file((folder / "j.xml").c_str()));
  EXPECT_EQ(junit.select_nodes("//testsuite[@name='ring']//failure").size(), 0);
  EXPECT_EQ(junit.select_nodes("//testcase[@name='result']/failure").size(), 1);
  EXPECT_EQ(junit.select_nodes("//testcase[@name='traffic']/skipped").size(), 1);
}

TEST_F(Check, CasesOfFormatOneStillReplay) {
  for (const char* name : {"case-calls-1.json", "case-training-1.json", "case-settings-1.json"}) {
    const Ended ended = run({"replay", sample(name)});
    EXPECT_EQ(ended.code, 1);
    EXPECT_THAT(ended.out, HasSubstr(JsonField::read(sample(name))["finding"]["message"].text()));
  }
}

TEST_F(Check, AWarningFailsOnlyWhenStrict) {
  const Words check{"check", "planted:saturating-sum", "--ranks", "2", "--dtype", "u8"};
  const Ended ended = run(check);
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.out, HasSubstr("WARN"));
  Words strict = check;
  strict.emplace_back("--strict");
  EXPECT_EQ(run(strict).code, 1);
}

TEST_F(Check, AWarningNeverStandsForTheRestOfAReplay) {
  ASSERT_EQ(run_with_json({"check", "planted:saturating-sum", "--ranks", "2", "--dtype", "u8",
                           "--env", "MY_ALGORITHM=fast"})
                .code,
            0);
  const std::string saved = findings().at(0)["replay"].text();

  const Ended lacking = run({"replay", saved});
  EXPECT_EQ(lacking.code, 3);
  EXPECT_THAT(lacking.out, HasSubstr("give --env MY_ALGORITHM=VALUE"));

  EXPECT_EQ(run_with_json({"replay", saved, "--env", "MY_ALGORITHM=fast"}).code, 0);
  EXPECT_EQ(findings().at(0)["failed_reruns"].whole(1, 9), findings().at(0)["reruns"].whole(1, 9));

  const Ended late = run({"replay", saved, "--env", "MY_ALGORITHM=fast", "--target",
                          built("libtest_plugin.so") + ":saturates-then-breaks"});
  EXPECT_EQ(late.code, 1) << late.out << late.err;
}

TEST_F(Check, ThatRunsNothingNeverPasses) {
  EXPECT_EQ(run_with_json({"check", "planted:lost-tail", "--collective", "broadcast"}).code, 3);
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
}

TEST_F(Check, AHangNamesTheRanksAndIsOneFinding) {
  EXPECT_EQ(run_with_json({"check", "planted:returns-early", "--ranks", "2,3"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  EXPECT_EQ(findings()[0]["property"].text(), "termination");
  EXPECT_THAT(findings()[0]["message"].text(), HasSubstr("rank 0 never returned: deadlock"));
  EXPECT_GT(results()["targets"].at(0)["cases"].whole(0, SIZE_MAX), 500) << "the check goes on";
}

TEST_F(Check, ACrashNamesTheSignal) {
  EXPECT_EQ(run_with_json({"check", "planted:divides-by-count", "--ranks", "1"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  EXPECT_THAT(findings()[0]["message"].text(), HasSubstr("rank 0 was the first to die, of SIGFPE"));
}

TEST_F(Check, KnownFindingsKeepItGreenUntilTheyChange) {
  const auto check = [&](const std::string& entry, const char* flag = "--verbose") {
    folder.write(
        "known.json",
        R"({"format": "lockstep/1", "kind": "known-findings", "findings": [)" + entry + "]}");
    return run({"check", "planted:unsigned-as-signed", "--ranks", "2", "--dtype", "u32,i8",
                "--known", "known.json", flag});
  };
  const std::string head = R"({"target": "planted:unsigned-as-signed", "property": "result", )";
  const std::string right = head + R"("types": "u32"})";
  EXPECT_EQ(check(right).code, 0);
  EXPECT_EQ(check(head + R"("ops": "max"})").code, 1) << "min fails too";

  const std::string with_stale = right + "," + head + R"("types": "i8", "note": "old"})";
  const Ended stale = check(with_stale);
  EXPECT_EQ(stale.code, 0);
  EXPECT_THAT(stale.out, HasSubstr("no longer occurs"));
  EXPECT_EQ(check(with_stale, "--strict").code, 1);
  EXPECT_EQ(check(right + "," + head + R"("types": "f16"})", "--strict").code, 0)
      << "f16 was not tried, so its entry is not stale";
}

TEST_F(Check, WrittenKnownFindingsHoldUnderAnotherSeed) {
  EXPECT_EQ(
      run({"check", "planted:unsigned-as-signed", "--ranks", "2", "--write-known", "k.json"}).code,
      1);
  for (const std::string& path : {std::string("k.json"), sample("known-findings-1.json"),
                                  sample("known-findings-1-narrow.json")}) {
    EXPECT_EQ(run({"check", "planted:unsigned-as-signed", "--ranks", "3", "--seed", "9", "--strict",
                   "--known", path})
                  .code,
              0);
  }
}

TEST_F(Check, AnInterruptSavesWhatRanAndPassesNothing) {
  const int pid = start({"check", "ring", "--time", "1h", "--json", "results.json"});
  wait_until([&] { return processes().size() > 1; });
  // On a slow machine, the first line of progress comes before any case has ended.
  const auto has_run_a_case = testing::Matches(testing::ContainsRegex(", [1-9][0-9,]* case"));
  wait_until([&] { return has_run_a_case(output_so_far("stderr")); });
  ::kill(pid, SIGINT);
  EXPECT_EQ(finish().code, 130);
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
  EXPECT_GT(results()["targets"].at(0)["cases"].whole(0, SIZE_MAX), 0);
}

TEST_F(Check, APluginInCIsCheckedAndItsMistakesAreNamed) {
  const std::string plugin = built("libtest_plugin.so");
  EXPECT_EQ(run({"check", plugin + ":sound", "--ranks", "1,3", "--cases", "150"}).code, 0);
  EXPECT_EQ(run({"check", plugin + ":sound", "--ranks", "5"}).code, 3) << "it has at most 4 ranks";
  EXPECT_THAT(run({"check", plugin}).err, HasSubstr("several targets"));
  EXPECT_THAT(run({"check", plugin + ":suond"}).err, HasSubstr("did you mean 'sound'"));
  environment["CUDA_VISIBLE_DEVICES"] = "";
  EXPECT_EQ(run({"check", plugin + ":on-device"}).code, 3);

  EXPECT_EQ(run_with_json({"check", plugin + ":forks-and-hangs", "--ranks", "2", "--timeout", "1s",
                           "--launch-timeout", "5s", "--cases", "4"})
                .code,
            1);
  EXPECT_THAT(findings().at(0)["message"].text(), HasSubstr("the bootstrap all-gather"));
}

TEST_F(Check, FindsGloosFaults) {
  LOCKSTEP_NEEDS("gloo.so");
  const auto first_finding = [&](const Words& arguments) {
    EXPECT_EQ(run_with_json(arguments).code, 1);
    return findings().at(0)["property"].text();
  };
  EXPECT_EQ(
      run({"check", "gloo", "--dtype", "f32", "--op", "sum", "--ranks", "1..4", "--cases", "400"})
          .code,
      0);
  EXPECT_EQ(first_finding({"check", "gloo", "--dtype", "f16", "--op", "sum", "--ranks", "2",
                           "--no-training", "--cases", "100"}),
            "result");
  EXPECT_EQ(first_finding({"check", "gloo-legacy-ring", "--dtype", "f32", "--op", "sum", "--ranks",
                           "3", "--cases", "200"}),
            "replica-identity");
  EXPECT_EQ(first_finding({"check", "gloo-legacy-bcube", "--dtype", "i32", "--op", "sum", "--ranks",
                           "6", "--cases", "30"}),
            "result");
}

TEST(PropertyTable, CasesThatOnlyWarnedAreNotCountedAsFailed) {
  const Symptom wrong{};
  const Symptom warning{.severity = Severity::warning};
  TargetResult result;
  result.report.findings = {{.symptom = warning}};
  for (int i = 0; i < 3; ++i) result.report.count({.symptoms = {warning}});
  result.report.count({.checked = {Property::result}});
  EXPECT_THAT(format_properties({result}), HasSubstr("3 of 4 warn"));

  result.report.findings.push_back({.symptom = wrong});
  result.report.count({.symptoms = {wrong, warning}});
  EXPECT_THAT(format_properties({result}), HasSubstr("1 of 5 FAIL, 3 warn"));
}

}  // namespace
}  // namespace lockstep
