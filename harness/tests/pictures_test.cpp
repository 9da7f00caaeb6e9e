// Tests the HTML report, including in a real browser, and Prometheus's alerting rules.

#include <unistd.h>

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"
#include "harness/tests/servers.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string name_with_markup = "</pre><img src=x onerror=alert(1)>&amp;\"";

class Report : public Program {
 protected:
  /// Makes one results file of each kind, and returns the report of them all.
  std::string page() {
    std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
    log.replace(log.find("1361.68"), 7, "1500.00");
    folder.write("new.log", log);
    run({"check", "ring", "planted:lost-tail", "--ranks", "3", "--cases", "200", "--json",
         "check.json"});
    run({"train", "--ranks", "2", "--bucket-bytes", "1K", "--json", "train.json"});
    run({"import", "new.log", "--target", name_with_markup, "--json", "import.json"});
    run({"compare", sample("import-1.json"), "--to", "import.json", "--force", "--json",
         "compare.json"});
    run({"plan", "--params", "1e9", "--compute", "1s", "--link", "pcie4", "--json", "plan.json"});
    const Ended ended = run({"report", "check.json", "train.json", "import.json", "compare.json",
                             "plan.json", sample("bench-1.json"), sample("gate-1.json"), "--title",
                             name_with_markup, "--html", "report.html"});
    EXPECT_EQ(ended.code, 0) << ended.err;
    return read_file(folder / "report.html", 1 << 24);
  }

  /// Opens the report in a browser, in a frame of this width, and returns what a script measures
  /// there.
  JsonField measure_in_browser(int width, bool dark) {
    const std::string probe =
        folder.write("probe.html", R"(<iframe src="report.html" style="border:0;width:)" +
                                       std::to_string(width) + R"(px" onload="
      const page = this.contentDocument, count = (what) => page.querySelectorAll(what).length;
      document.body.textContent = '@@' + JSON.stringify({
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        paper: getComputedStyle(page.body).backgroundColor, title: page.title.length,
        foreign: count('img, script, link, iframe'), rings: count('.ring'),
        drawn: [...page.querySelectorAll('polyline')].filter((line) => line.getTotalLength()).length}) + '@@'"></iframe>)");
    Words command{"chromium",
                  "--headless",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--allow-file-access-from-files",
                  "--user-data-dir=" + folder / "profile",
                  std::string("--blink-settings=preferredColorScheme=") + (dark ? "0" : "1"),
                  "--dump-dom",
                  "file://" + probe};
    if (::geteuid() == 0) command.emplace_back("--no-sandbox");
    Tool browser(command);
    EXPECT_EQ(browser.wait(), 0);
    const std::string shown = browser.output();
    const std::size_t start = shown.find("@@{") + 2;
    return JsonField::parse(shown.substr(start, shown.find("@@", start) - start), shown);
  }
};

TEST_F(Report, ShowsEveryKindOfResultAndKeepsNamesAsText) {
  const std::string text = page();
  for (const char* part :
       {"<td class=\"fail\">fail</td><td>planted:lost-tail",
        "replay: lockstep replay lockstep-out/", "Measured speed", "Imported speed",
        "modelled, not measured", "rank 0 to rank 1: 1.3", "Loss by step",
        "Overlap in the last step", "2 failed (check planted:lost-tail, compare)",
        "Timed side by side", "&lt;/pre&gt;&lt;img"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, Not(testing::ContainsRegex("[\", ]-?(nan|inf)[\", ]")));
}

TEST_F(Report, IsReadableInLightAndDarkAndOnANarrowScreen) {
  LOCKSTEP_NEEDS_TOOL("chromium");
  page();
  for (const auto& [width, dark] : {std::pair{1200, false}, {340, true}}) {
    const JsonField seen = measure_in_browser(width, dark);
    EXPECT_EQ(seen["overflow"].integer(0, 9999), 0);
    EXPECT_EQ(seen["paper"].text(), dark ? "rgb(13, 17, 23)" : "rgb(255, 255, 255)");
    EXPECT_EQ(seen["title"].whole(0, 999), name_with_markup.size());
    EXPECT_EQ(seen["foreign"].integer(0, 9999), 0);
    EXPECT_EQ(seen["rings"].integer(0, 9999), 2);
    EXPECT_GT(seen["drawn"].integer(0, 9999), 15);
  }
}

TEST_F(Report, TakesABaselineAndRawLogs) {
  const Ended ended = run(
      {"report", sample("nccl-2025.log"), "--baseline", sample("import-1.json"), "--html", "-"});
  EXPECT_THAT(ended.out, HasSubstr("0 slower, of 16 measurements"));
}

TEST_F(Report, PlotsSizesOverCommitsAndMarksTheChange) {
  std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
  Words words{"report", "--html", "-"};
  for (const std::string commit : {"one", "two", "<b>three", "four"}) {
    if (commit == "<b>three") log.replace(log.find("1361.68"), 7, "1500.00");
    words.push_back(std::to_string(words.size()) + ".json");
    run({"import", folder.write("run.log", log), "--commit", commit, "--json", words.back()});
  }
  const std::string text = run(words).out;
  EXPECT_THAT(text, HasSubstr("1 slowdown in the history"));
  EXPECT_THAT(text, HasSubstr("slower</td><td>&lt;b&gt;three</td><td>128 MiB, in place"));
  EXPECT_THAT(text, HasSubstr("Time of 128 MiB"));
  EXPECT_EQ(text.find("class=\"ring\""), text.rfind("class=\"ring\""));
}

TEST_F(Report, ShowsNoSpeedOfATargetWhoseCheckFailed) {
  run({"check", "planted:lost-tail", "--ranks", "3", "--cases", "200", "--json", "check.json"});
  ASSERT_EQ(
      run({"bench", "planted:lost-tail", "-b", "1K", "-e", "1K", "-N", "1", "--json", "bench.json"})
          .code,
      0);
  EXPECT_THAT(run({"report", "bench.json", "--html", "-"}).out, HasSubstr("Bus bandwidth"));
  EXPECT_THAT(run({"report", "check.json", "bench.json", "--html", "-"}).out,
              Not(HasSubstr("Bus bandwidth")));
}

TEST(Alerts, PassTheirRuleTests) {
  LOCKSTEP_NEEDS_TOOL("promtool");
  const std::string folder = LOCKSTEP_SOURCE_DIR "/dashboards/prometheus/";
  for (const Words& command : {Words{"promtool", "test", "rules", folder + "alerts_test.yml"},
                               {"promtool", "check", "config", folder + "prometheus.yml"}}) {
    Tool promtool(command);
    EXPECT_EQ(promtool.wait(), 0) << promtool.output();
  }
}

}  // namespace
}  // namespace lockstep
