// The executor, the prover and the oracle all read the same tables, so they would agree on a wrong
// row. These tests compare the rows with values that are written out here.

#include <gtest/gtest.h>

#include <map>

#include "collectives/core/communicator.hpp"

namespace lockstep {
namespace {

using RankOutputs = std::vector<std::vector<int>>;

/// A sum over 3 ranks with a count of 2 and root 1. Element i of rank r's input is (i + 1) x 10^r.
struct WorkedExample {
  std::size_t input_count;
  RankOutputs outputs;  ///< The output of a rank that gets none is empty.
  double bus_factor;
};

const std::map<Collective, WorkedExample> worked_examples{
    {Collective::all_reduce, {2, {{111, 222}, {111, 222}, {111, 222}}, 4.0 / 3}},
    {Collective::reduce_scatter, {6, {{111, 222}, {333, 444}, {555, 666}}, 2.0 / 3}},
    {Collective::all_gather,
     {2, {{1, 2, 10, 20, 100, 200}, {1, 2, 10, 20, 100, 200}, {1, 2, 10, 20, 100, 200}}, 2.0 / 3}},
    {Collective::broadcast, {2, {{10, 20}, {10, 20}, {10, 20}}, 1}},
    {Collective::all_to_all,
     {6, {{1, 2, 10, 20, 100, 200}, {3, 4, 30, 40, 300, 400}, {5, 6, 50, 60, 500, 600}}, 2.0 / 3}},
    {Collective::reduce, {2, {{}, {111, 222}, {}}, 1}},
    {Collective::gather, {2, {{}, {1, 2, 10, 20, 100, 200}, {}}, 2.0 / 3}},
    {Collective::scatter, {6, {{10, 20}, {30, 40}, {50, 60}}, 2.0 / 3}},
    {Collective::send_recv, {2, {{100, 200}, {1, 2}, {10, 20}}, 1}}};

RankOutputs outputs_by_row(Collective collective, int root) {
  const Shape shape{collective, 3, 2, root};
  constexpr std::array<int, 3> scales{1, 10, 100};
  RankOutputs outputs(3);
  for (int rank = 0; rank < 3; ++rank) {
    if (!has_output(collective, rank, root)) continue;
    for (std::size_t i = 0; i < output_count(collective, 2, 3); ++i) {
      const ElementSource from = element_source(shape, rank, i);
      const int scale = from.rank == ChunkSource::all_ranks
                            ? 111
                            : scales.at(static_cast<std::size_t>(from.rank));
      outputs[static_cast<std::size_t>(rank)].push_back(static_cast<int>(from.index + 1) * scale);
    }
  }
  return outputs;
}

TEST(CollectiveTable, EachRowGivesItsWorkedExample) {
  for (const Collective collective : every<Collective>()) {
    SCOPED_TRACE(name_of(collective));
    ASSERT_TRUE(worked_examples.contains(collective)) << "write out an example for it";
    const auto& [inputs, outputs, bus_factor] = worked_examples.at(collective);
    EXPECT_EQ(input_count(collective, 2, 3), inputs);
    EXPECT_EQ(outputs_by_row(collective, 1), outputs);
    EXPECT_EQ(is_rooted(collective), outputs_by_row(collective, 2) != outputs);
    EXPECT_EQ(is_replicated(collective), outputs[0] == outputs[1] && outputs[1] == outputs[2]);
    EXPECT_DOUBLE_EQ(info_of(collective).bus_factor(3), bus_factor);
  }
}

TEST(CollectiveTable, InPlaceTheSmallerBufferIsTheRanksChunk) {
  std::array<std::byte, 6> buffer{};
  const auto layout = [&](Collective collective) {
    const Operation operation = in_place_operation(collective, DType::u8, buffer, 2, 3);
    return std::vector{operation.input.data() - buffer.data(), std::ssize(operation.input),
                       operation.output.data() - buffer.data(), std::ssize(operation.output)};
  };
  using OffsetsAndSizes = std::vector<std::ptrdiff_t>;
  EXPECT_EQ(layout(Collective::all_reduce), (OffsetsAndSizes{0, 6, 0, 6}));
  EXPECT_EQ(layout(Collective::reduce_scatter), (OffsetsAndSizes{0, 6, 4, 2}));
  EXPECT_EQ(layout(Collective::all_gather), (OffsetsAndSizes{4, 2, 0, 6}));
  EXPECT_EQ(layout(Collective::broadcast), (OffsetsAndSizes{0, 6, 0, 6}));
  EXPECT_EQ(layout(Collective::all_to_all), (OffsetsAndSizes{0, 6, 0, 6}));
  EXPECT_EQ(layout(Collective::gather), (OffsetsAndSizes{4, 2, 0, 6}));
  EXPECT_EQ(layout(Collective::scatter), (OffsetsAndSizes{0, 6, 4, 2}));
}

TEST(CollectiveTable, TheOperatorCountsOnlyInAReduction) {
  EXPECT_EQ(effective_op(Collective::reduce_scatter, Op::max), Op::max);
  EXPECT_EQ(effective_op(Collective::all_gather, Op::max), Op::sum);
}

template <class Enum>
void expect_spellings(Enum value, const std::vector<std::string>& name_then_aliases) {
  EXPECT_EQ(name_of(value), name_then_aliases[0]);
  for (const std::string& word : name_then_aliases) EXPECT_EQ(parse<Enum>(word), value) << word;
}

TEST(CollectiveTable, KeepsTheReleasedSpellings) {
  expect_spellings(Collective::all_reduce, {"all_reduce", "all-reduce", "allreduce"});
  expect_spellings(Collective::reduce_scatter, {"reduce_scatter", "reduce-scatter"});
  expect_spellings(Collective::all_gather, {"all_gather", "all-gather", "allgather"});
  expect_spellings(Collective::broadcast, {"broadcast"});
  expect_spellings(Collective::all_to_all, {"all_to_all", "all-to-all", "alltoall"});
  expect_spellings(Collective::send_recv, {"send_recv", "send-recv", "sendrecv"});
  EXPECT_THROW(parse<Collective>(""), UsageError);
}

TEST(TypeTable, KeepsTheReleasedSpellings) {
  expect_spellings(DType::i8, {"i8", "int8"});
  expect_spellings(DType::u8, {"u8", "uint8"});
  expect_spellings(DType::i16, {"i16", "int16"});
  expect_spellings(DType::u16, {"u16", "uint16"});
  expect_spellings(DType::i32, {"i32", "int32", "int"});
  expect_spellings(DType::u32, {"u32", "uint32"});
  expect_spellings(DType::i64, {"i64", "int64"});
  expect_spellings(DType::u64, {"u64", "uint64"});
  expect_spellings(DType::f16, {"f16", "half", "float16"});
  expect_spellings(DType::bf16, {"bf16", "bfloat16"});
  expect_spellings(DType::f32, {"f32", "float", "float32"});
  expect_spellings(DType::f64, {"f64", "double", "float64"});
}

}  // namespace
}  // namespace lockstep
