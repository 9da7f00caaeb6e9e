#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "harness/tests/fuzzing/readers.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// Each saved input must be either read or refused as bad input. Any other exception fails the
/// test.
TEST(Readers, SurviveWhatTheFuzzerFound) {
  std::size_t files = 0;
  for (const auto& entry :
       fs::recursive_directory_iterator(LOCKSTEP_SOURCE_DIR "/harness/tests/fuzzed")) {
    if (!entry.is_regular_file()) continue;
    ++files;
    const std::string bytes = read_file(entry.path(), 1 << 20);
    EXPECT_THAT(refusal([&] { read_as(entry.path().parent_path().filename(), bytes); }),
                testing::AnyOf(not_refused, testing::StartsWith("input"),
                               testing::HasSubstr("/proc/self/fd/")))
        << entry.path();
  }
  EXPECT_GT(files, 0);
}

TEST(Readers, OpenEveryStoredSample) {
  for (const char* name : {"bench-1.json", "import-1.json"})
    EXPECT_NO_THROW(read_as("results", read_file(sample(name), 1 << 20))) << name;
}

TEST(Readers, RefuseAnyFieldOfTheWrongKindAndNameIt) {
  // No reader uses these fields. They are there for people, or repeat what other fields say.
  const auto is_unread = testing::ContainsRegex(
      "^/finding/(cause|message|notes|severity)|^/environment|^/seed|/line$|/fit/");
  for (const auto& [reader, name] : {std::pair{"results", "import-1.json"},
                                     {"case", "case-calls-1.json"},
                                     {"case", "case-training-1.json"},
                                     {"case", "case-settings-1.json"},
                                     {"case", "case-simulated-1.json"},
                                     {"known", "known-findings-1.json"},
                                     {"known", "known-findings-1-narrow.json"}}) {
    const auto whole = nlohmann::json::parse(read_file(sample(name), 1 << 20));
    const auto fields = whole.flatten();
    const char* kind = reader;
    for (const auto& field : fields.items()) {
      const auto refusal_of = [&](const char* odd) {
        auto changed = whole;
        changed[nlohmann::json::json_pointer(field.key())] = nlohmann::json::parse(odd);
        return refusal([&] { read_as(kind, changed.dump()); });
      };
      // These values are valid in some fields, so only an exception other than UsageError fails.
      for (const char* odd : {"null", "-1", "0", "1e300", "\"\"", "[]"})
        EXPECT_NO_THROW(refusal_of(odd)) << field.key() << " = " << odd;

      const bool describes_training = whole.contains("case") &&
                                      whole["case"].contains("training") &&
                                      field.key().starts_with("/case/calls");
      if (describes_training || testing::Value(field.key(), is_unread)) continue;
      Words path = split(field.key(), '/');
      while (std::isdigit(static_cast<unsigned char>(path.back()[0])) != 0) path.pop_back();
      EXPECT_THAT(refusal_of("[[true]]"), testing::HasSubstr(path.back())) << name << field.key();
    }
  }
}

using Limits = Program;

TEST_F(Limits, AnOversizedFileIsRefusedWithoutBeingRead) {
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
