// What the Python targets do on a machine with no Python. The rest is in harness/python/tests.

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class WithoutPython : public Program {
 protected:
  void SetUp() override {
    environment["PATH"] = "/nowhere";
    write_file(folder / "mine.py", "");
  }
};

TEST_F(WithoutPython, ListShowsTheTargets) {
  const Ended ended = run({"list"});
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.out, testing::ContainsRegex("\ntorch +no +there is no python3"));
  EXPECT_THAT(ended.out, HasSubstr("py:FILE.py:NAME"));
  EXPECT_THAT(ended.out, HasSubstr("hook:FILE.py:NAME"));
}

TEST_F(WithoutPython, EachMistakeGetsItsMend) {
  const std::vector<std::tuple<Words, int, const char*>> mistakes{
      {{"check", "torch"}, 3, "--python"},
      {{"check", "torch", "--python", "/nowhere/python"}, 2, "is not a program"},
      {{"check", "torch", "--python", "/bin/false"}, 3, "cannot import PyTorch"},
      {{"check", "torch:mine.py"}, 2, "takes no file"},
      {{"check", "hook"}, 2, "write hook:FILE.py:NAME"},
      {{"check", "py:mine.py"}, 2, "lacks a function's name"},
      {{"check", "py:mime.py:f"}, 2, "did you mean 'mine.py'"},
      {{"bench", "./mine.py:f"}, 2, "write py:./mine.py:f"}};
  for (const auto& [arguments, code, mend] : mistakes) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, code) << joined(arguments, " ");
    EXPECT_THAT(ended.err, HasSubstr(mend));
  }
}

}  // namespace
}  // namespace lockstep
