#include "collectives/support/files.hpp"
#include "collectives/support/json_field.hpp"
#include "collectives/support/random.hpp"
#include "collectives/tests/scratch_folder.hpp"
#include "collectives/types/element.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

TEST(Text, FormatsNumbersAndRanks) {
  EXPECT_EQ(with_commas(40961), "40,961");
  EXPECT_EQ(counted(1, "rank"), "1 rank");
  EXPECT_EQ(byte_size(1536 << 10), "1.5 MiB");
  EXPECT_EQ(rank_list({1, 2}), "ranks 1 and 2");
  EXPECT_EQ(rank_list({0, 3, 4, 5, 7}), "ranks 0, 3..5, 7");
}

TEST(Text, KeepsUnicodeButNoControlCodesOrBrokenBytes) {
  EXPECT_EQ(printable("na\xc3\xafve \xf0\x9f\x98\x80\n"), "na\xc3\xafve \xf0\x9f\x98\x80\n");
  EXPECT_EQ(printable("\033[2Ja\xff\xc2\x9b\xe2\x82"), "?[2Ja?????");
  // An overlong form, a surrogate, U+FFFF, and a code point beyond U+10FFFF.
  EXPECT_EQ(printable("\xc0\xaf\t\xed\xa0\x80\t\xef\xbf\xbf\t\xf4\x90\x80\x80"), "?? ??? ??? ????");
}

TEST(Names, TakeAliasesAndSuggestTheNearest) {
  EXPECT_EQ(parse<DType>("bfloat16"), DType::bf16);
  EXPECT_THAT(refusal([] { parse<Op>("mxa"); }), HasSubstr("did you mean 'max'"));
}

TEST(Random, GivesSplitMix64sPublishedSequence) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdaf);
  EXPECT_EQ(random.next(), 0x6e789e6aa1b965f4);
}

TEST(Files, ReplaceAFileAndLeaveNoTemporaryBehind) {
  const ScratchFolder folder;
  write_file(folder / "new/a", "first");
  write_file(folder / "new/a", "2nd");
  EXPECT_EQ(read_file(folder / "new/a", 100), "2nd");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "new"), {}), 1);
}

TEST(Files, ExplainEachError) {
  const ScratchFolder folder;
  EXPECT_THAT(refusal([&] { read_file(folder / "none", 10); }), HasSubstr("No such file"));
  EXPECT_THAT(refusal([&] { read_file(folder.write("big", "12345"), 4); }),
              HasSubstr("limit of 4 B"));
  EXPECT_THAT(refusal([&] { read_file("/dev/zero", 1 << 20); }), HasSubstr("limit"));
  EXPECT_THAT(refusal([&] { require_writable(folder.path()); }), HasSubstr("not a folder"));
  EXPECT_THROW(write_file("/dev/full", "x"), EnvironmentError);
}

TEST(Files, DecodeUtf16OnlyAfterAByteOrderMark) {
  using namespace std::string_literals;
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) {
    return read_text_file(folder.write("a", bytes), 100);
  };
  EXPECT_EQ(read("\xff\xfex\0\x3d\xd8\0\xde"s), "x\xf0\x9f\x98\x80");
  EXPECT_EQ(read("\xfe\xff\0x\xd8\x3d\xde\0"s), "x\xf0\x9f\x98\x80");
  EXPECT_EQ(read("log\0line"s), "log\0line"s);
  for (const std::string& unmarked : {"x\0y\0"s, "\0x\0y"s})
    EXPECT_THAT(refusal([&] { read(unmarked); }), HasSubstr("no byte-order mark"));
  for (const std::string& cut_off : {"\xff\xfex\0y"s, "\xff\xfe\x3d\xd8"s})
    EXPECT_THAT(refusal([&] { read(cut_off); }), HasSubstr("cannot read it as UTF-16LE"));
}

TEST(Json, ReadsFilesAsEditorsSaveThem) {
  const ScratchFolder folder;
  std::string utf16 = "\xff\xfe";
  for (const char letter : std::string("{\"n\": 8}")) utf16 += {letter, '\0'};
  for (const std::string& text : {utf16, std::string("\xef\xbb\xbf{\r\n\"n\": 8\r\n}\r\n"),
                                  std::string("// mine\n{\"n\": 8.0, \"comment\": 1}")}) {
    const JsonField root = JsonField::read(folder.write("a.json", text));
    root.allow_only({"n"});
    EXPECT_EQ(root["n"].whole(0, 9), 8);
  }
}

TEST(Json, NamesTheFieldAtFault) {
  const JsonField root = JsonField::parse(R"({"a": {"b": [1, -2]}, "colour": 1})", "f.json");
  EXPECT_EQ(refusal([&] { root["a"]["b"].at(1).whole(0, 5); }),
            "f.json: a.b[1]: expected a whole number from 0 to 5, found -2");
  EXPECT_EQ(refusal([&] { root["a"]["c"]; }), "f.json: a.c: is missing");
  EXPECT_THAT(refusal([&] { root.allow_only({"a", "color"}); }), HasSubstr("did you mean 'color'"));
}

TEST(Json, RefusesWhatWouldBeMisread) {
  const auto refused = [](const std::string& text) {
    return refusal([&] { JsonField::parse(text, "f"); });
  };
  EXPECT_THAT(refused(R"({"a": 1, "a": 2})"), HasSubstr("appears twice"));
  EXPECT_THAT(refused(std::string(1'000'000, '[')), HasSubstr("deeper than the limit"));
  EXPECT_THAT(refused("{\n\"a\": }"), HasSubstr("line 2"));
  EXPECT_THAT(refused(" \n"), HasSubstr("is empty"));
}

}  // namespace
}  // namespace lockstep
