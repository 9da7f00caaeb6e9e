#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "harness/tests/program.hpp"
#include "harness/tests/readers.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

TEST(Readers, SurviveWhatTheFuzzerFound) {
  for (const auto& entry :
       fs::recursive_directory_iterator(LOCKSTEP_SOURCE_DIR "/harness/tests/fuzzed")) {
    if (!entry.is_regular_file()) continue;
    const std::string bytes = read_file(entry.path(), 1 << 20);
    EXPECT_NO_THROW(refusal([&] { read_as(entry.path().parent_path().filename(), bytes); }))
        << entry.path();
  }
}

TEST(Readers, OpenEveryStoredSample) {
  for (const char* name : {"bench-1.json", "import-1.json"})
    EXPECT_NO_THROW(read_as("results", read_file(sample(name), 1 << 20))) << name;
}

/// The fuzzer is built by another compiler, so this walks the same paths in ours.
TEST(Readers, RefuseAnyFieldOfTheWrongKindWithAMessage) {
  for (const auto& [reader, name] : {std::pair{"results", "import-1.json"},
                                     {"case", "case-calls-1.json"},
                                     {"case", "case-training-1.json"},
                                     {"known", "known-findings-1.json"}}) {
    const auto whole = nlohmann::json::parse(read_file(sample(name), 1 << 20));
    const auto fields = whole.flatten();
    for (const auto& field : fields.items()) {
      for (const char* odd : {"null", "-1", "0", "1e300", "\"\"", "[]"}) {
        auto changed = whole;
        changed[nlohmann::json::json_pointer(field.key())] = nlohmann::json::parse(odd);
        const char* kind = reader;
        EXPECT_NO_THROW(refusal([&] { read_as(kind, changed.dump()); }))
            << field.key() << " = " << odd;
      }
    }
  }
}

using Limits = Program;

TEST_F(Limits, AFileBeyondThemIsRefusedUnread) {
  for (const char* name : {"huge.json", "huge.xml"})
    fs::resize_file(folder.write(name, ""), std::uint64_t{1} << 40);
  for (const Words& arguments : {Words{"import", "huge.json"},
                                 {"compare", "huge.json", "--to", "huge.json"},
                                 {"export", "huge.json"},
                                 {"report", "huge.json", "--html", "-"},
                                 {"replay", "huge.json"},
                                 {"train", "huge.json"},
                                 {"prove", "huge.xml"},
                                 {"check", "--known", "huge.json"},
                                 {"train", "--checkpoint", "huge.json", "--resume"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 2) << arguments[0];
    EXPECT_THAT(ended.err, testing::HasSubstr("larger than the limit"));
  }
}

}  // namespace
}  // namespace lockstep
