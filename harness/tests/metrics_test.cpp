#include "harness/metrics/metrics.hpp"

#include <csignal>

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"
#include "harness/tests/servers.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

class Metrics : public Program {
 protected:
  void SetUp() override {
    for (const char* tool : {"prometheus", "prometheus-pushgateway", "promtool"})
      LOCKSTEP_NEEDS_TOOL(tool);
  }

  Ended bench(const Words& more, const std::string& target = "ring") {
    Words arguments{"bench", target, "-b", "1K", "-e", "16K", "-f", "4", "-N", "2"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return run_with_json(arguments);
  }
};

TEST_F(Metrics, WhatIsPushedComesBackFromPromQl) {
  const Gateway gateway;
  const Prometheus prometheus(gateway.address);
  ASSERT_EQ(bench({"--push", gateway.url, "--label", "branch=feat/a b"}).code, 0);
  const auto series = prometheus.await(
      R"(lockstep_collective_latency_seconds{branch="feat/a b",placement="out-of-place",bytes="1024"})");
  ASSERT_EQ(series.size(), 1);
  EXPECT_EQ(series[0].first.at("target"), "ring");
  EXPECT_DOUBLE_EQ(series[0].second, results()["measurements"].at(0)["seconds"].number(0, 1));
}

TEST_F(Metrics, APushLeavesOtherTargetsAndRunnersAlone) {
  const Gateway gateway;
  const Words awkward{"a/b/c", "a?b#c", "a%2Fb", "\"é\"\\"};
  for (const std::string& runner : awkward) {
    const std::string label = "runner=" + runner;
    ASSERT_EQ(run({"export", sample("bench-1.json"), "--push", gateway.url, "--label", label}).code,
              0);
  }
  for (const char* target : {"ring", "tree"})
    ASSERT_EQ(run({"check", target, "--cases", "40", "--push", gateway.url}).code, 0);
  const Prometheus prometheus(gateway.address);
  Words runners;
  for (const auto& [labels, value] :
       prometheus.await(R"(count by (runner) (lockstep_verdict{kind="bench"}))"))
    runners.push_back(labels.at("runner"));
  EXPECT_THAT(runners, testing::UnorderedElementsAreArray(awkward));
  EXPECT_EQ(prometheus.query(R"(lockstep_verdict{kind="check",verdict="pass"} == 1)").size(), 2);
}

TEST_F(Metrics, AWrongTargetExportsItsVerdictAndNoSpeed) {
  EXPECT_EQ(bench({"--textfile", "m.prom"}, "planted:adds-to-output").code, 1);
  const std::string text = read_file(folder / "m.prom", 1 << 20);
  EXPECT_THAT(text, testing::ContainsRegex("verdict=\"fail\"\\} 1"));
  EXPECT_THAT(text, Not(HasSubstr("lockstep_collective")));
  EXPECT_EQ(results()["measurements"].size(), 0);
}

TEST_F(Metrics, EveryMetricIsExportedDocumentedAndCleanForPromtool) {
  ASSERT_EQ(run({"check", "ring", "--ranks", "2", "--json", "check.json"}).code, 0);
  ASSERT_EQ(
      run({"train", "--ranks", "2", "--allreduce", "planted:sound-int8", "--json", "train.json"})
          .code,
      0);
  const Ended ended =
      run({"export", "check.json", "train.json", sample("bench-1.json"), sample("gate-1.json"),
           sample("import-1.json"), sample("script-1.json")});
  ASSERT_EQ(ended.code, 0) << ended.err;
  const std::string manual = read_file(LOCKSTEP_SOURCE_DIR "/docs/metrics.md", 1 << 20);
  for (const auto& [name, help] : metric_catalogue()) {
    EXPECT_THAT(ended.out, HasSubstr("\n" + name + "{"));
    EXPECT_THAT(manual, HasSubstr("`" + name + "`"));
  }
  Tool promtool({"promtool", "check", "metrics"}, folder.write("all.prom", ended.out));
  EXPECT_EQ(promtool.wait(), 0) << promtool.output();
}

TEST_F(Metrics, TheCommitIsALabelOfOneMetricOnly) {
  environment = {
      {"GITHUB_SHA", "c0ffee"}, {"GITHUB_HEAD_REF", "topic"}, {"GITHUB_REF_NAME", "12/merge"}};
  ASSERT_EQ(bench({"--textfile", "m.prom"}).code, 0);
  EXPECT_EQ(results()["commit"].text(), "c0ffee");
  Words lines = split(read_file(folder / "m.prom", 1 << 20), '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.find("c0ffee") == std::string::npos && line.find("topic") == std::string::npos;
  });
  EXPECT_THAT(lines, testing::ElementsAre(testing::MatchesRegex(
                         "lockstep_run_info.branch=\"topic\",.*commit=\"c0ffee\",.* 1")));

  // An export may run at any later commit, so it takes none from the variables.
  EXPECT_THAT(run({"export", sample("bench-1.json")}).out, Not(HasSubstr("c0ffee")));
  EXPECT_THAT(run({"export", "results.json", "--commit", "a\"b"}).out,
              HasSubstr(R"(commit="a\"b")"));
  EXPECT_EQ(bench({"--commit", "two\nlines"}).code, 2);

  environment = {{"GITHUB_SHA", ""},
                 {"GITHUB_HEAD_REF", ""},
                 {"GITHUB_REF_NAME", ""},
                 {"CI_COMMIT_SHA", "f00d"},
                 {"CI_COMMIT_REF_NAME", "main"}};
  ASSERT_EQ(bench({}).code, 0);
  EXPECT_EQ(results()["commit"].text() + " " + results()["branch"].text(), "f00d main");
}

TEST_F(Metrics, AFailedPushExitsThreeAndExportSendsItLater) {
  const Gateway gateway;
  gateway.process.signal(SIGSTOP);
  const Ended ended = bench({"--push", gateway.url, "--push-timeout", "100ms"});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.err, HasSubstr("in 3 attempts"));
  EXPECT_THAT(ended.err, HasSubstr("lockstep export results.json"));
  gateway.process.signal(SIGCONT);
  EXPECT_EQ(run({"export", "results.json", "--push", gateway.url}).code, 0);
  EXPECT_THAT(http_get(gateway.url + "/metrics"), HasSubstr("lockstep_collective_latency_seconds"));
}

TEST_F(Metrics, ResultsAreKeptThoughNoFileWasAskedFor) {
  EXPECT_EQ(run({"check", "ring", "--cases", "20", "--push", free_address()}).code, 3);
  const std::filesystem::directory_iterator kept(folder / "lockstep-out");
  EXPECT_EQ(JsonField::read(kept->path())["kind"].text(), "check");
}

TEST_F(Metrics, APushUsesHttpsAndCredentialsFromTheEnvironment) {
  LOCKSTEP_NEEDS_TOOL("openssl");
  ASSERT_EQ(Tool({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                  "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key", "-out",
                  folder / "cert"})
                .wait(),
            0);
  const Gateway gateway(folder.write(
      "web.yml",
      "tls_server_config: {cert_file: cert, key_file: key}\n"
      "basic_auth_users: {ci: '$2b$04$IwQ2aUsSGELKfPL.VJ3uouzBbxYmt4h7oulxfQI5.Qjt8FTzUz1VO'}\n"));
  const Words push{"export", sample("bench-1.json"), "--push", "https://" + gateway.address};
  EXPECT_THAT(run(push).err, HasSubstr("LOCKSTEP_PUSH_CA"));
  environment["LOCKSTEP_PUSH_CA"] = folder / "cert";
  EXPECT_THAT(run(push).err, HasSubstr("HTTP 401"));
  environment["LOCKSTEP_PUSH_USER"] = "ci";
  environment["LOCKSTEP_PUSH_PASSWORD"] = "open sesame";
  EXPECT_EQ(run(push).code, 0);
}

TEST_F(Metrics, ExportServesOnLoopback) {
  const int pid = start({"export", sample("bench-1.json"), "--serve", "0"});
  wait_until([&] { return output_so_far("stderr").ends_with("/metrics\n"); });
  const std::string url = split(split(output_so_far("stderr"), '\n')[0], ' ').back();
  EXPECT_THAT(url, testing::StartsWith("http://127.0.0.1:"));
  EXPECT_THAT(http_get(url), HasSubstr("lockstep_collective_bus_bandwidth_bytes_per_second{"));
  ::kill(pid, SIGTERM);
  EXPECT_EQ(finish().code, 128 + SIGTERM);
}

TEST_F(Metrics, HistoryIsBackFilledAtTheTimeOfEachRun) {
  const std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
  std::string stamped;
  for (const char* day : {"2026-03-01", "2026-03-02"}) {
    for (const std::string& line : split(log, '\n'))
      stamped.append(day).append("T04:00:00.1234567Z ").append(line).append("\n");
  }
  ASSERT_EQ(run_with_json({"import", folder.write("ci.log", stamped)}).code, 0);
  ASSERT_EQ(run({"export", "results.json", "--openmetrics", "history.om"}).code, 0);
  const auto series =
      Prometheus("", folder / "history.om")
          .query("count_over_time(lockstep_run_timestamp_seconds[3d])", "2026-03-03T00:00:00Z");
  ASSERT_EQ(series.size(), 1);
  EXPECT_EQ(series[0].second, 2);
}

TEST_F(Metrics, ImportedTimesAreLabelledAsMeans) {
  const Ended ended = run({"import", sample("nccl-2025.log"), "--textfile", "new.prom"});
  EXPECT_THAT(ended.out, HasSubstr("the mean over the ranks"));
  ASSERT_EQ(run({"export", sample("import-1.json"), "--textfile", "stored.prom"}).code, 0);
  ASSERT_EQ(run({"export", sample("bench-1.json"), "--textfile", "bench.prom"}).code, 0);
  for (const char* name : {"new.prom", "stored.prom"})
    EXPECT_THAT(read_file(folder / name, 1 << 20), HasSubstr("over_ranks=\"mean\""));
  EXPECT_THAT(read_file(folder / "bench.prom", 1 << 20), HasSubstr("over_ranks=\"slowest\""));
}

}  // namespace
}  // namespace lockstep
