#include "collectives/types/collective.hpp"
#include "harness/tests/logs.hpp"

namespace lockstep::log_tests {
namespace {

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
  for (const char* name : {"nccl-2019.log", "nccl-2025.log", "osu-7.log", "imb.log"}) {
    const std::string log = sample_text(name);
    const std::string info = "gpu-a1:700:700 [0] NCCL INFO Launch mode Parallel 1 2 3\n";
    for (const std::string& saved :
         {replaced(log, "\n", "\r\n"), prefixed(log, "    "), prefixed(log, " 0: "),
          prefixed(log, "[1,0]<stdout>:"), prefixed(log, "2026-03-01T04:00:00.1234567Z "),
          prefixed(log, "\x1b[32m"), replaced(log, "\n", "\n" + info),
          replaced(log, " sum", " sum" + info), replaced(log, "       0 ", "       0" + info + " "),
          replaced(log, "\n", "\n[node2:71] Warning: could not bind memory.\n"),
          replaced(prefixed(log, "[0] "), " 1.", " [0] 1."), prefixed(log, "job.out:"),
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
  EXPECT_EQ(parse_logged_collective("alltoall"), "all_to_all");
  EXPECT_EQ(parse_logged_collective("sendrecv_perf"), "send_recv");
  EXPECT_EQ(parse_logged_collective("hypercube"), "hypercube");
  for (const CollectiveInfo& row : collective_table) {
    const std::string logged = parse_logged_collective(row.name);
    EXPECT_EQ(bus_factor(logged, 4), row.bus_factor(4)) << logged;
    EXPECT_EQ(is_reduction(logged), row.reduces) << logged;
  }
  for (const auto& [name, factor] : {std::pair{"reduce", 1.0},
                                     {"send_recv", 1.0},
                                     {"all_to_all", 0.75},
                                     {"gather", 0.75},
                                     {"scatter", 0.75}}) {
    EXPECT_EQ(bus_factor(name, 4), factor) << name;
    EXPECT_EQ(is_reduction(name), name == std::string("reduce")) << name;
  }
}

TEST_F(Import, AHoleOfNulBytesHidesNoTable) {
  for (const char* name : {"nccl-2025.log", "osu-7.log", "imb.log"}) {
    const std::string log = sample_text(name);
    const Words whole = figures(imported(log, {.ranks = 4}));
    const std::string path = folder.write("a.log", std::string(4096, '\0') + log);
    EXPECT_EQ(figures(read_speeds(path, {.ranks = 4})), whole) << name;
    EXPECT_EQ(figures(imported("start" + std::string(100'000, '\0') + log, {.ranks = 4})), whole);
  }
}

TEST_F(Import, DecimalCommasAreReadAndOtherCommasAreNamed) {
  for (const char* name : {"nccl-2017.log", "nccl-2025.log", "osu-7.log", "imb.log"}) {
    const std::string log = sample_text(name);
    const SpeedResults results = imported(replaced(log, ".", ","), {.ranks = 4});
    EXPECT_EQ(figures(results), figures(imported(log, {.ranks = 4}))) << name;
    EXPECT_THAT(results.warnings, IsEmpty()) << name;
  }
  const SpeedResults osu =
      imported(replaced(sample_text("osu-vector.log"), "12.75", "1,275"), {.ranks = 1});
  EXPECT_THAT(times(osu), ElementsAre("4 B 12.50"));
  EXPECT_THAT(osu.warnings, ElementsAre(HasSubstr("the comma in 1,275")));
  EXPECT_THAT(imported(replaced(sample_text("nccl-2025.log"), "1362.18", "1,362")).warnings,
              testing::Contains(HasSubstr("the comma in 1,362")));
}

TEST_F(Import, HypercubeIsConsideredOnlyOnAPowerOfTwo) {
  const std::string log = sample_text("hypercube.log");
  EXPECT_EQ(imported(log).sweeps.at(0).describe(), "all_gather  f32  48 ranks");
  EXPECT_THAT(
      refusal([&] { imported(replaced(replaced(log, " 4096 ", " 3072 "), " 8192 ", " 6144 ")); }),
      HasSubstr("all_gather or hypercube"));
}

TEST_F(Import, BitsThatDifferBetweenRepeatsAreAWrongResult) {
  const Ended ended = run({"import", sample("bitdiff.log")});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("at 1 size, from 2 MiB (line 14)"));
  EXPECT_THAT(ended.out, HasSubstr("differ in 512 bits"));

  const std::string log = sample_text("bitdiff.log");
  const std::size_t rows = log.find("     1048576");
  const std::size_t footer = log.find("# Out of");
  EXPECT_TRUE(imported(log.substr(0, footer)).is_wrong());
  EXPECT_TRUE(imported(log.substr(rows, footer - rows)).is_wrong());
  EXPECT_FALSE(imported(replaced(replaced(log, " 512", "   0"), "2 FAILED", "0 OK")).is_wrong());
  const std::string json = R"({"args": ["all_reduce_perf"], "config": {"devices": [{}, {}]},
    "results": [{"size": 1000000, "count": 250000, "type": "float", "redop": "sum",
      "in_place": {"time": 100.0, "alg_bw": 10.0, "bus_bw": 10.0, "nwrong": 0,
                   "bitwise": {"different_bits": 3}}}],
    "out_of_bounds": {"count": 0}, "bitwise_mismatches": {"count": 0}})";
  const std::string same = replaced(json, "bits\": 3", "bits\": 0");
  EXPECT_TRUE(imported(json).is_wrong());
  EXPECT_FALSE(imported(same).is_wrong());
  EXPECT_TRUE(imported(replaced(same, "0}}", "1}}")).is_wrong());
}

TEST_F(Import, AnErrorWithAnAsteriskIsAWrongResult) {
  const std::string log = replaced(sample_text("nccl-2019.log"), "2e-07", "2e-07*");
  EXPECT_EQ(imported(log.substr(0, log.find("# Out of"))).sweeps.at(0).measurements.at(0).wrong, 1);
}

TEST_F(Import, AnotherProgramsNumbersAreNoRowsOfNcclTests) {
  const std::string log = sample_text("nccl-2025.log");
  const std::size_t last_row = log.find("   134217728      33554432");
  for (const std::size_t end : {log.size(), last_row, log.find("  1362.18")}) {
    const std::string start = log.substr(0, end) + "\n";
    for (const char* other : {"100 200 step sum -1 0.52 0.13 0.11 0 0.51 0.12 0.10 0\n",
                              "solver\n400 100 float sum -1 52.0 1.30 1.10 0 51.0 1.20 1.00 0\n",
                              "0.52 0.13 0.11 0 0.51 0.12 0.10 0\n"}) {
      const SpeedResults results = imported(start + other);
      EXPECT_EQ(figures(results), figures(imported(start))) << other;
      EXPECT_EQ(results.sweeps.size(), 1) << other;
    }
  }
  EXPECT_THAT(imported(log + log.substr(last_row, 116)).warnings,
              ElementsAre(HasSubstr("after the footer")));
}

TEST_F(Import, EachTableEndsWhereAnotherBenchmarkBegins) {
  const std::string nccl = sample_text("nccl-2025.log");
  const Words logs{nccl.substr(0, nccl.find("# Out of")), sample_text("imb.log"),
                   sample_text("osu-7.log"), sample_text("imb.log"), nccl};
  Words expected;
  for (const std::string& log : logs)
    std::ranges::copy(figures(imported(log, {.ranks = 4})), std::back_inserter(expected));
  const SpeedResults results = imported(joined(logs, ""), {.ranks = 4});
  EXPECT_EQ(figures(results), expected);
  EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("no footer")));
}

TEST_F(Import, TimesAreLabelledWithWhoseTheyAre) {
  const auto over_ranks = [](const std::string& log) {
    return name_of(imported(log, {.ranks = 4}).sweeps.back().over_ranks);
  };
  const std::string nccl = sample_text("nccl-2025.log");
  EXPECT_EQ(over_ranks(sample_text("osu-7.log")), "mean");
  EXPECT_EQ(over_ranks(sample_text("imb.log")), "slowest");
  for (const auto& [command, expected] : std::vector<std::pair<std::string, std::string>>{
           {"", "mean"},
           {"+ ./all_reduce_perf -b 8 -a 3 -g 4", "slowest"},
           {"./all_reduce_perf -a0", "rank_0"},
           {"./all_reduce_perf -b 8 \\\n  --average=2", "fastest"},
           {"launch -a 3 ./all_reduce_perf -b 8 | tee -a 2", "mean"},
           {"./broadcast_perf -a 3", "mean"},
           {"./all_reduce_perf -a 3\n" + nccl, "mean"}})
    EXPECT_EQ(over_ranks(fmt::format("{}\n{}", command, nccl)), expected) << command;
  EXPECT_EQ(over_ranks(R"({"args": ["reduce_perf", "-a", "3"], "results": [{"size": 4, "count": 1,
    "type": "float", "in_place": {"time": 1.0, "alg_bw": 0.004, "bus_bw": 0.004}}]})"),
            "slowest");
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
}  // namespace lockstep::log_tests
