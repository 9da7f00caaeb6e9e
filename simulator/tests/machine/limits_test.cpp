#include "simulator/values/limits.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "simulator/tests/fuzzing/readers.hpp"
#include "simulator/tests/rig.hpp"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;

/// Loads and runs a kernel with this body, and returns the refusal or the incidents.
std::string outcome_of(const std::string& body, const std::string& before = "") {
  Rig rig;
  try {
    rig.load(std::string(ptx_preamble) + before + ".entry k() {\n.reg .b32 r;\n" + body + "}");
    rig.launch("k", {});
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
  return text_of(rig.finish());
}

TEST(Limits, NestingIsBounded) {
  const auto nested = [](std::size_t depth) {
    return outcome_of(std::string(depth, '{') + "ret;" + std::string(depth, '}'));
  };
  EXPECT_EQ(nested(max_ptx_nesting - 1), "");
  EXPECT_THAT(nested(1 << 20), HasSubstr(std::to_string(max_ptx_nesting)));
}

TEST(Limits, LocalAndSharedMemoryAreBounded) {
  const auto declaring = [](const std::string& space, std::size_t bytes) {
    return outcome_of(space + " .b8 a[" + std::to_string(bytes) + "]; st" + space + ".u8 [a], 0;");
  };
  EXPECT_EQ(declaring(".local", max_local_bytes), "");
  EXPECT_THAT(declaring(".local", max_local_bytes + 1), HasSubstr("local memory"));
  EXPECT_EQ(declaring(".shared", default_shared_bytes), "");
  EXPECT_THAT(declaring(".shared", max_shared_bytes + 1), HasSubstr("shared memory"));
}

TEST(Limits, EndlessRecursionIsStopped) {
  EXPECT_NE(outcome_of("call f; ret;", ".func f() { call f; ret; }\n"), "");
}

TEST(Limits, AGpuRunsOutOfMemoryAndGetsItBack) {
  Rig rig({}, 2);
  const Address most = rig.machine.allocate(0, 0, gpu_memory_bytes / 4 * 3);
  EXPECT_NE(most, 0);
  EXPECT_EQ(rig.machine.allocate(0, 0, gpu_memory_bytes / 2), 0);
  EXPECT_EQ(rig.machine.allocate(0, 0, ~std::size_t{0}), 0);
  EXPECT_NE(rig.machine.allocate(0, 1, gpu_memory_bytes / 2), 0);
  rig.machine.unmap(0, most);
  EXPECT_NE(rig.machine.allocate(0, 0, gpu_memory_bytes / 2), 0);
}

TEST(Refusals, NameWhatIsNotUnderstood) {
  for (const auto& [body, named] : {std::pair{"add.rs.f32 r, r, r;", "add.rs.f32"},
                                    {"ld.global.sideways.u32 r, [0];", "sideways"},
                                    {"multimem.st.u32 [0], r;", "multimem"},
                                    {"add.u32 r, r;", "add.u32"},
                                    {"mov.u32 r, %pm0;", "%pm0"},
                                    {"mov.u32 undeclared, 1;", "undeclared"},
                                    {"bra nowhere;", "nowhere"},
                                    {"call elsewhere;", "elsewhere"}}) {
    EXPECT_THAT(outcome_of(body, ".extern .func elsewhere();\n"), HasSubstr(named));
  }
}

TEST(Readers, SurviveWhatTheFuzzerFound) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           LOCKSTEP_SOURCE_DIR "/simulator/tests/fuzzed")) {
    if (!entry.is_regular_file()) continue;
    ++files;
    const std::string bytes = whole_file(entry.path().c_str());
    EXPECT_NO_THROW(read_or_refuse(entry.path().parent_path().filename(), bytes)) << entry;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace lockstep::sim
