#include <fstream>
#include <sstream>

#include "simulator/tests/arithmetic/instruction.hpp"

namespace lockstep::sim {
namespace {

std::vector<std::string> spellings_from_nvcc() {
  std::ifstream file(LOCKSTEP_SOURCE_DIR "/simulator/tests/arithmetic/spellings.txt");
  std::vector<std::string> spellings;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    for (std::string word; words >> word;) spellings.push_back(word);
  }
  EXPECT_GT(spellings.size(), 600);
  return spellings;
}

TEST(Spellings, AllThatNvccEmitsAreModelled) {
  for (const std::string& spelling : spellings_from_nvcc()) {
    EXPECT_TRUE(find_arithmetic(spelling)) << spelling;
    EXPECT_FALSE(find_arithmetic(spelling + ".unknown")) << spelling;
  }
}

TEST(Spellings, ThoseThatAreNotUnderstoodInFullAreRefused) {
  for (const char* spelling : {"",
                               ".",
                               "add",
                               "add.",
                               "add..s32",
                               "add.s32.",
                               "add.s32.s32",
                               "add.rs.f32",
                               "add.f32x2",
                               "add.rn.rz.f32",
                               "add.ftz.f64",
                               "add.rz.f16",
                               "add.sat.u32",
                               "add.f32.f16",
                               "fma.f32",
                               "fma.rn.oob.f16",
                               "mul.s32",
                               "mul.wide.s64",
                               "div.f32",
                               "sin.f32",
                               "lop3.or.b32",
                               "setp.ltu.s32",
                               "setp.lt.b32",
                               "cvt.f32.s32",
                               "cvt.s32.f32",
                               "cvt.rn.e4m3x2.f32",
                               "cvt.rn.satfinite.e2m1x2.f32",
                               "vabsdiff4.u32.u32.u32.sat",
                               "ld.u32"}) {
    EXPECT_FALSE(find_arithmetic(spelling)) << spelling;
  }
}

/// Four sources, two results and the carry.
using Registers = std::array<Row, 7>;

Registers after(const Arithmetic& op, Registers r, Lanes lanes, std::size_t result = 4) {
  op.run(op, {&r[result], &r[5], {&r[0], &r[1], &r[2], &r[3]}, &r[6]}, lanes);
  return r;
}

/// A whole warp takes a vectorised loop, and the other tests use only one lane.
TEST(Spellings, EachLaneGivesTheSameWhicheverOthersRun) {
  std::vector<Bits> samples;
  for (const auto& some : {integer_samples(64), float_samples(16, 10), float_samples(16, 7),
                           float_samples(32, 23), float_samples(64, 52)}) {
    samples.insert(samples.end(), some.begin(), some.end());
  }
  std::mt19937_64 random(1);
  for (const std::string& spelling : spellings_from_nvcc()) {
    const Arithmetic op = find_arithmetic(spelling).value();
    for (int round = 0; round < 4; ++round) {
      Registers before{};
      for (Row& row : before) {
        for (Bits& value : row) value = samples[random() % samples.size()];
      }
      const auto lanes = static_cast<Lanes>(random());
      const Registers whole = after(op, before, all_lanes);
      Registers expected = before;
      for (std::size_t lane = 0; lane < warp_size; ++lane) {
        if ((lanes >> lane & 1) == 0) continue;
        for (std::size_t row = 4; row < whole.size(); ++row) expected[row][lane] = whole[row][lane];
      }
      ASSERT_TRUE(after(op, before, lanes) == expected) << spelling;
      ASSERT_TRUE(after(op, before, all_lanes, 0)[0] == whole[4]) << spelling << " in place";
    }
  }
}

}  // namespace
}  // namespace lockstep::sim
