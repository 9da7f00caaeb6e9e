// What can be tested of `train SCRIPT.py` with no Python: its usage, and its stored results.

#include <gmock/gmock.h>

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using ScriptUsage = Program;

TEST_F(ScriptUsage, AMistakeIsNamedWithItsMend) {
  write_file(folder / "a.py", "");
  for (const auto& [arguments, text] : std::vector<std::pair<Words, std::string>>{
           {{"train", "missing.py"}, "missing.py"},
           {{"train", "a.py", "--python", "./nothing"}, "name the interpreter"},
           {{"train", "a.py", "--ranks", "1"}, "2 to 64 ranks"},
           {{"train", "a.py", "--strategy", "fsdp"}, "go after --"},
           {{"train", "a.py", "--gradient-scale", "0"}, "W, 1/W or a positive number"},
           {{"train", "a.py", "--json", "a.py"}, "cannot be written too"},
           {{"train", "--steps", "3"}, "is for a script"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 2) << text;
    EXPECT_THAT(ended.err, testing::HasSubstr(text));
  }
}

TEST_F(ScriptUsage, WithNoPythonItCannotRunAndWordsAfterTheDashesAreLeftAlone) {
  write_file(folder / "a.py", "");
  environment["PATH"] = "/nonexistent";
  const Ended ended = run({"train", "a.py", "--", "--help", "--ranks", "many"});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.err, testing::HasSubstr("no python3 on the PATH"));
}

using ScriptResults = Program;

TEST_F(ScriptResults, AStoredFileIsExportedAndReported) {
  EXPECT_THAT(run({"export", sample("script-1.json")}).out,
              testing::ContainsRegex("lockstep_training_gradient_error_ratio[^ ]* 0[.]4858"));
  const std::string page = run({"report", sample("script-1.json"), "--html", "-"}).out;
  EXPECT_THAT(page, testing::HasSubstr("the ranks had 49, 20 targets"));
  EXPECT_THAT(page, testing::HasSubstr("<td>new-shuffle</td><td>not judged</td>"));
}

}  // namespace
}  // namespace lockstep
