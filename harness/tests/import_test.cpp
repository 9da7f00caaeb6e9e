#include "harness/import/import.hpp"

#include <fmt/core.h>

#include "collectives/support/files.hpp"
#include "collectives/types/collective.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Import = Program;

std::string sample_text(const std::string& name) { return read_file(sample(name), 1 << 20); }

SpeedResults imported(const std::string& text, const LogHints& hints = {}) {
  SpeedResults results;
  import_log(text, "a.log", hints, results);
  return results;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string prefixed(const std::string& text, const std::string& prefix) {
  return prefix + replaced(text, "\n", "\n" + prefix);
}

Words figures(const SpeedResults& results) {
  Words rows;
  for (const Sweep& sweep : results.sweeps) {
    for (const Measurement& m : sweep.measurements) {
      rows.push_back(fmt::format("{} {} {} {} {}", sweep.describe(), m.bytes, m.in_place, m.seconds,
                                 m.wrong.value_or(99)));
    }
  }
  return rows;
}

TEST_F(Import, EveryLayoutGivesTheSameRun) {
  for (const char* name : {"nccl-2017.log", "nccl-2019.log", "nccl-2025.log"}) {
    const SpeedResults results = imported(sample_text(name));
    EXPECT_THAT(results.warnings, IsEmpty()) << name;
    ASSERT_EQ(results.sweeps.size(), 1);
    const Sweep& sweep = results.sweeps[0];
    EXPECT_EQ(sweep.describe(), "all_reduce  f32 sum  4 ranks");
    ASSERT_EQ(sweep.measurements.size(), 16);
    const Measurement& last = sweep.measurements.back();
    EXPECT_EQ(last.bytes, 128 << 20);
    EXPECT_TRUE(last.in_place);
    EXPECT_NEAR(last.seconds, 1361.68e-6, 0.5e-6) << name;
    EXPECT_NEAR(last.busbw, 147.85e9, 0.01e9) << name;
    EXPECT_EQ(last.wrong, 0);
  }
}

TEST_F(Import, PrefixesAndInterleavedOutputDoNotChangeTheFigures) {
  for (const char* name : {"nccl-2019.log", "nccl-2025.log", "osu-7.log"}) {
    const std::string log = sample_text(name);
    const std::string info = "gpu-a1:700:700 [0] NCCL INFO Launch mode Parallel 1 2 3\n";
    for (const std::string& saved :
         {replaced(log, "\n", "\r\n"), prefixed(log, "    "), prefixed(log, " 0: "),
          prefixed(log, "[1,0]<stdout>:"), prefixed(log, "2026-03-01T04:00:00.1234567Z "),
          prefixed(log, "\x1b[32m"), replaced(log, "\n", "\n" + info),
          replaced(log, " sum", " sum" + info), replaced(log, "       0 ", "       0" + info + " "),
          replaced(prefixed(log, "[1,0]<stdout>:"), " sum", " sum[1,0]<stdout>:")}) {
      const SpeedResults results = imported(saved, {.ranks = 4});
      EXPECT_EQ(figures(results), figures(imported(log, {.ranks = 4}))) << saved;
      EXPECT_THAT(results.warnings, IsEmpty()) << saved;
    }
  }
}

TEST_F(Import, AnOsuRowThatIsLostIsMentioned) {
  const std::string log = sample_text("osu-7.log");
  for (const std::string& damaged :
       {replaced(log, "\n8 ", "\n8 [node2:71] retrying\n"), replaced(log, "\n4 ", "\nnode2:4 "),
        replaced(log, "\n16 ", "\n[node2:71] done 16 "), replaced(log, "1.60", "-nan")}) {
    const SpeedResults results = imported(damaged, {.ranks = 4});
    EXPECT_EQ(figures(results).size() + results.warnings.size(), 3) << damaged;
    EXPECT_FALSE(results.warnings.empty()) << damaged;
  }
}

TEST_F(Import, ALogCutAtAnyByteGivesNoFalseFigureAndSaysSo) {
  const std::string log = sample_text("nccl-2025.log");
  const Words whole = figures(imported(log));
  std::size_t most_figures = 0;
  for (std::size_t length = 0; length < log.find("# Out of bounds"); ++length) {
    try {
      const SpeedResults results = imported(log.substr(0, length));
      EXPECT_THAT(figures(results), testing::IsSubsetOf(whole)) << length;
      EXPECT_FALSE(results.is_complete() || results.warnings.empty()) << length;
      most_figures = std::max(most_figures, figures(results).size());
    } catch (const UsageError& error) {
      EXPECT_THAT(error.what(), HasSubstr("a.log")) << length;
    }
  }
  EXPECT_EQ(most_figures, whole.size()) << "a reader that refuses every cut log is no use";
}

TEST_F(Import, WrongResultsAreImportedAndExitOne) {
  const std::string log =
      replaced(sample_text("nccl-2025.log"), "147.85       0", "147.85 1.04858e+06");
  const Ended ended = run_with_json({"import", folder.write("a.log", log)});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("wrong results at 1 size, from 128 MiB"));
  EXPECT_EQ(results()["measurements"].at(15)["wrong"].whole(0, UINT64_MAX), 1'048'580);
  EXPECT_TRUE(
      imported(replaced(sample_text("osu-7.log"), "Pass", "Fail"), {.ranks = 2}).is_wrong());
  EXPECT_TRUE(imported(replaced(sample_text("nccl-2019.log"), "0 OK", "2 FAILED")).is_wrong());
}

TEST_F(Import, AFooterWithValidationOffChecksNothing) {
  const std::string log = replaced(sample_text("nccl-2019.log"), "validation: 1", "validation: 0");
  EXPECT_EQ(imported(replaced(log, "2e-07", "  N/A")).sweeps[0].measurements[0].wrong,
            std::nullopt);
}

TEST_F(Import, AMissingRankCountIsAskedForByItsFlag) {
  input = sample("osu-7.log");
  const Ended ended = run({"import"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("--ranks"));
  ASSERT_EQ(run_with_json({"import", "--ranks", "16"}).code, 0);
  EXPECT_DOUBLE_EQ(results()["measurements"].at(2)["busbw"].number(0, 1e9), 16 / 1.75e-6 * 30 / 16);
}

TEST_F(Import, JsonIsReadWithoutItsEnvironment) {
  const std::string json = R"({"args": ["./all_gather_perf"], "env": ["TOKEN=hunter2"],
    "config": {"nthreads": 1, "ngpus": 1, "devices": [{"rank": 0}, {"rank": 1}]},
    "results": [{"size": 1000000, "count": 125000, "type": "float", "redop": "none", "root": "-1",
      "out_of_place": {"time": 100.0, "alg_bw": 10.0, "bus_bw": 5.0, "nwrong": null}}],
    "out_of_bounds": {"count": 0, "okay": "true"}})";
  ASSERT_EQ(run_with_json({"import", folder.write("a.json", json)}).code, 0);
  EXPECT_EQ(results()["measurements"].at(0)["collective"].text(), "all_gather");
  EXPECT_FALSE(results()["measurements"].at(0).find("wrong"));
  EXPECT_THAT(read_file(folder / "results.json", 1 << 20), testing::Not(HasSubstr("hunter2")));
}

TEST_F(Import, CollectivesAreKnownByNameWhetherOrNotLockstepRunsThem) {
  for (const CollectiveInfo& row : collective_table) {
    const std::string logged = parse_logged_collective(row.name);
    EXPECT_EQ(bus_factor(logged, 4), row.bus_factor(4)) << logged;
    EXPECT_EQ(is_reduction(logged), row.reduces) << logged;
  }
  for (const auto& [name, factor] : {std::pair{"reduce", 1.0},
                                     {"sendrecv", 1.0},
                                     {"alltoall", 0.75},
                                     {"gather", 0.75},
                                     {"scatter", 0.75}}) {
    EXPECT_EQ(bus_factor(name, 4), factor) << name;
    EXPECT_EQ(is_reduction(name), name == std::string("reduce")) << name;
  }
}

TEST_F(Import, NeverWritesMoreThanCanBeReadBack) {
  const std::string one_run = sample_text("nccl-2025.log");
  std::string log;
  for (int runs = 0; runs < 11'000; ++runs) log += one_run;
  const Ended ended = run({"import", folder.write("long.log", log), "--json", "long.json"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("in parts"));
  EXPECT_FALSE(std::filesystem::exists(folder / "long.json"));
}

TEST_F(Import, PublishedLogsReproduceTheirFooters) {
  LOCKSTEP_NEEDS_PUBLIC("nccl-tests");
  std::size_t runs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(public_data("nccl-tests"))) {
    const std::string log = read_log(entry.path());
    std::size_t footer = 0;
    for (const Sweep& sweep : imported(log, {.collective = "all_reduce"}).sweeps) {
      footer = log.find(':', log.find("Avg bus bandwidth", footer)) + 1;
      double sum = 0;
      for (const Measurement& m : sweep.measurements) sum += m.busbw / 1e9;
      EXPECT_NEAR(sum / static_cast<double>(sweep.measurements.size()),
                  std::stod(log.substr(footer, 20)), 0.005)
          << entry.path();
      ++runs;
    }
  }
  EXPECT_GT(runs, 60);
}

}  // namespace
}  // namespace lockstep
