// Decodes fences, barriers, and the instructions in which the lanes of a warp meet.

#include <fmt/format.h>

#include "simulator/program/statement.hpp"

namespace lockstep::sim {
namespace {

void decode_fence(Statement& statement, ProgramBuilder& builder) {
  // Two addresses of the same memory are one location here, and a bulk copy needs no proxy fence.
  if (statement.take("proxy")) return;
  Ordering ordering{.acquires = !statement.take("release"), .releases = !statement.take("acquire")};
  ordering.sequential = statement.take("sc") || statement.opcode() == "membar";
  statement.take("acq_rel");
  statement.take("mbarrier_init");
  ordering.scope = statement.take("gl") ? Scope::gpu : statement.require(statement.take_scope());
  statement.operands(0);
  builder.emit({.op = Op::fence, .ordering = ordering});
}

/// Adds an instruction that is written as results, then operands, and last the lanes that meet.
void emit_warp_sync(Statement& statement, ProgramBuilder& builder, Instruction instruction,
                    std::size_t operand_count) {
  if (!statement.take("sync")) statement.refuse();
  const bool has_result = instruction.variant != Variant::wait;
  const auto operands = statement.operands(operand_count + (has_result ? 2 : 1));
  instruction.op = Op::warp_sync;
  instruction.sources = {builder.source(operands.back())};
  for (std::size_t i = 1; i <= operand_count; ++i) {
    instruction.sources.push_back(builder.source(operands[i]));
  }
  std::vector<Register> results;
  if (has_result) results = builder.results(operands[0]);
  results.resize(2, spare_register);
  instruction.results = {results[0], results[1]};
  builder.emit(std::move(instruction));
}

void decode_cluster_barrier(Statement& statement, ProgramBuilder& builder) {
  const Op op = statement.require(
      statement.take_one<Op>({{"arrive", Op::cluster_arrive}, {"wait", Op::cluster_wait}}));
  const bool relaxed = statement.take("relaxed");
  statement.take(op == Op::cluster_arrive ? "release" : "acquire");
  statement.operands(0);
  builder.emit({.op = op, .ordering = {.releases = !relaxed}});
}

void decode_barrier(Statement& statement, ProgramBuilder& builder) {
  using enum Variant;
  if (statement.take("warp")) return emit_warp_sync(statement, builder, {.variant = wait}, 0);
  statement.take("aligned");
  if (statement.take("cluster")) return decode_cluster_barrier(statement, builder);
  statement.take("cta");
  const bool reduces = statement.take("red");
  if (reduces) statement.take_type();
  const Variant variant = statement.require(
      reduces ? statement.take_one<Variant>({{"popc", count}, {"and", all}, {"or", any}})
              : statement.take_one<Variant>({{"sync", wait}, {"arrive", arrive}}));
  const std::size_t least = reduces ? 3 : 1;
  const auto operands = statement.operands(least, least + 1);
  const std::size_t first = reduces ? 1 : 0;
  const Register zero = builder.constant(0);
  builder.emit({.op = Op::barrier,
                .variant = variant,
                .results = {reduces ? builder.result(operands[0]) : spare_register},
                .sources = {builder.source(operands[first]),
                            operands.size() > least ? builder.source(operands[first + 1]) : zero,
                            reduces ? builder.source(operands.back()) : zero}});
}

void decode_shuffle(Statement& statement, ProgramBuilder& builder) {
  using enum Variant;
  const Variant variant = statement.require(statement.take_one<Variant>(
      {{"up", up}, {"down", down}, {"bfly", butterfly}, {"idx", index}}));
  emit_warp_sync(statement, builder, {.variant = variant, .width = statement.take_type().bytes}, 3);
}

void decode_vote(Statement& statement, ProgramBuilder& builder) {
  using enum Variant;
  const Variant variant = statement.require(
      statement.opcode() == "match"
          ? statement.take_one<Variant>({{"any", match_any}, {"all", match_all}})
          : statement.take_one<Variant>(
                {{"all", all}, {"any", any}, {"uni", uniform}, {"ballot", ballot}}));
  emit_warp_sync(statement, builder, {.variant = variant, .width = statement.take_type().bytes}, 1);
}

void decode_warp_reduction(Statement& statement, ProgramBuilder& builder) {
  const ptx::Type type = statement.take_type();
  for (const std::string_view operation : {"add", "min", "max", "and", "or", "xor"}) {
    if (!statement.take(operation)) continue;
    const auto arithmetic = find_arithmetic(fmt::format("{}.{}", operation, type.name));
    return emit_warp_sync(statement, builder,
                          {.variant = Variant::reduce, .arithmetic = statement.require(arithmetic)},
                          1);
  }
  statement.refuse();
}

void decode_election(Statement& statement, ProgramBuilder& builder) {
  emit_warp_sync(statement, builder, {.variant = Variant::elect}, 0);
}

void decode_active_mask(Statement& statement, ProgramBuilder& builder) {
  statement.take_type();
  builder.emit({.op = Op::active_mask, .results = {builder.result(statement.operands(1)[0])}});
}

void decode_sleep(Statement& statement, ProgramBuilder& builder) {
  statement.take_type();
  builder.emit({.op = Op::sleep, .sources = {builder.source(statement.operands(1)[0])}});
}

void decode_dependent_launch(Statement& statement, ProgramBuilder& builder) {
  const Op op = statement.require(statement.take_one<Op>(
      {{"launch_dependents", Op::launch_dependents}, {"wait", Op::await_prerequisite}}));
  statement.operands(0);
  builder.emit({.op = op});
}

}  // namespace

bool decode_synchronisation(Statement& statement, ProgramBuilder& builder) {
  static const std::map<std::string_view, void (*)(Statement&, ProgramBuilder&)> decoders{
      {"fence", decode_fence},     {"membar", decode_fence},
      {"bar", decode_barrier},     {"barrier", decode_barrier},
      {"shfl", decode_shuffle},    {"vote", decode_vote},
      {"match", decode_vote},      {"redux", decode_warp_reduction},
      {"elect", decode_election},  {"activemask", decode_active_mask},
      {"nanosleep", decode_sleep}, {"griddepcontrol", decode_dependent_launch}};
  const auto decoder = decoders.find(statement.opcode());
  if (decoder != decoders.end()) decoder->second(statement, builder);
  return decoder != decoders.end();
}

}  // namespace lockstep::sim
