#include <nlohmann/json.hpp>

#include "collectives/tests/scratch_folder.hpp"
#include "properties/cases/case_file.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/simplify.hpp"
#include "properties/observe/guarded_buffer.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

Case parsed(const std::string& text) { return case_from_json(JsonField::parse(text, "case")); }

TEST(Cases, SurviveTheirFileAndStayValidWhenSimplified) {
  const Scope scope;
  const Capabilities capabilities{.splits = true, .strict_mode = true};
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const SupportedCases supported(scope, capabilities, static_cast<int>(seed % 8) + 1);
    const Case tried =
        (seed % 3 == 0 ? random_training(supported, seed) : random_case(supported, seed)).value();
    ASSERT_EQ(parsed(case_to_json(tried).dump()), tried) << case_to_json(tried);
    for (const Case& simpler :
         simplify(tried, static_cast<Simplification>(seed % simplifications), supported)) {
      ASSERT_NE(simpler, tried);
      ASSERT_NO_THROW(parsed(case_to_json(simpler).dump())) << case_to_json(simpler);
    }
  }
}

TEST(Cases, BeyondTheLimitsAreRefused) {
  const auto refused = [](const std::string& call) {
    return refusal([&] { parsed(R"({"ranks": 2, "calls": [{"dtype": "f64", )" + call + "}]}"); });
  };
  EXPECT_EQ(refused(R"("count": 5)"), "nothing was refused");
  EXPECT_THAT(refused(R"("count": 60000000000)"),
              HasSubstr("calls[0].count: makes a buffer larger"));
  EXPECT_THAT(refused(R"("count": 5, "root": 2)"), HasSubstr("calls[0].root"));
  EXPECT_THAT(refused(R"("count": 5, "inplace": true)"), HasSubstr("did you mean 'in_place'"));
}

// The order decides which cases a seed gives, and which type a finding is shrunk to.
TEST(Scope, ListsTheSimplestTypesFirst) {
  using enum DType;
  const std::vector<NamedType> released{{f32}, {i32}, {f64}, {i64}, {u32}, {u64},
                                        {i16}, {u16}, {i8},  {u8},  {f16}, {bf16}};
  std::vector<NamedType> types = types_in({}, {});
  types.resize(released.size());
  EXPECT_EQ(types, released);
}

TEST(Membership, PlacesEveryRankOnce) {
  for (const Group group : every<Group>()) {
    for (int rank = 0; rank < 5; ++rank) {
      const Membership member(group, 5, rank);
      EXPECT_EQ(member.world_rank(member.rank), rank);
      EXPECT_LT(member.rank, member.size);
    }
  }
  EXPECT_EQ(Membership(Group::reversed, 5, 1).rank, 3);
  EXPECT_EQ(Membership(Group::halves, 5, 3).size, 2);
}

std::byte peek(const std::byte* address) {
  return *static_cast<const volatile std::byte*>(address);
}

TEST(GuardedBufferDeathTest, FaultsAtOneEdgeAndSeesWritesAtTheOther) {
  GuardedBuffer memory;
  Bytes buffer = memory.place(10, Edge::back, 0);
  EXPECT_DEATH(peek(buffer.data() + 10), "");
  EXPECT_EQ(memory.locate(buffer.data() + 10), 10);
  EXPECT_EQ(memory.damage(), std::nullopt);
  *(buffer.data() - 3) = std::byte{0};
  EXPECT_EQ(memory.damage(), -3);

  buffer = memory.place(10, Edge::front, 0);
  EXPECT_DEATH(peek(buffer.data() - 1), "");
  *(buffer.data() + 12) = std::byte{0};
  EXPECT_EQ(memory.damage(), 12);
  EXPECT_EQ(memory.locate(&buffer), std::nullopt);
}

}  // namespace
}  // namespace lockstep
