#include "collectives/msccl/prover.hpp"

#include <unordered_map>

#include <fmt/core.h>

#include "collectives/msccl/races.hpp"
#include "collectives/prover/postcondition.hpp"
#include "collectives/prover/step_rules.hpp"

namespace lockstep::msccl {
namespace {

using Contents = SymbolicMemory::Contents;

std::optional<Flaw> step_flaw(const Program& program, std::uint32_t index, const Shape& shape) {
  const Instruction& step = program.steps[index];
  if (step.is_nop()) return std::nullopt;
  if (step.count < 1)
    return Flaw{Obligation::bounds, Cause::out_of_bounds,
                fmt::format("has a cnt of {}", step.count)};
  const int rank = program.block_of(index).gpu;
  const std::size_t scratch = program.gpus[static_cast<std::size_t>(rank)].scratch_chunks;
  std::optional<Flaw> flaw;
  if (step.reads_source) flaw = bounds_flaw(step.source, "reads", shape, scratch);
  if (!flaw && step.writes) flaw = bounds_flaw(step.destination, "writes", shape, scratch);
  if (!flaw && step.writes) flaw = ownership_flaw(step.destination, shape, rank);
  if (!flaw && step.writes && step.reads_source)
    flaw = overlap_flaw(step.source, step.destination, shape, rank);
  return flaw;
}

/// Whether the runtime's loader merges this `re` step into the previous one.
bool is_fused(const Program& program, std::uint32_t index) {
  if (index == program.steps.size() || index == program.block_of(index).first_step) return false;
  const Instruction& before = program.steps[index - 1];
  const Instruction& step = program.steps[index];
  return before.reads_destination && step.reads_destination && !before.publishes &&
         step.awaited_block < 0 && before.source.buffer == step.source.buffer &&
         before.destination.buffer == step.destination.buffer &&
         before.destination.offset == step.destination.offset;
}

std::optional<Flaw> first_step_flaw(const Program& program, const Shape& shape) {
  for (std::uint32_t index = 0; index < program.steps.size(); ++index) {
    std::optional<Flaw> flaw = step_flaw(program, index, shape);
    if (!flaw && is_fused(program, index) &&
        program.steps[index].count != program.steps[index - 1].count) {
      flaw = {Obligation::matching, Cause::lengths_differ,
              "has a different cnt from the reduction before it, with which the runtime merges it"};
    }
    if (!flaw) continue;
    flaw->message = program.name(index) + " " + flaw->message;
    return flaw;
  }
  return std::nullopt;
}

/// Runs the steps on symbolic memory, in one order.
class Evaluator {
 public:
  /// If `destination_last` is set, merged reductions add up their sources first and their
  /// destination last, as the Simple protocol does.
  Evaluator(const Program& program, const Wiring& wiring, const Shape& shape, bool destination_last)
      : program_(program),
        wiring_(wiring),
        destination_last_(destination_last),
        memory_(shape, max_operands) {}

  Proof run(const Order& order, Trace* trace) {
    if (trace != nullptr) trace->begin(memory_);
    for (const std::uint32_t index : order.steps) {
      run_step(index);
      if (trace == nullptr) continue;
      const Instruction& step = program_.steps[index];
      const Block& block = program_.block_of(index);
      if (step.writes) trace->show(memory_, block.gpu, order.rounds[index]);
      if (!step.sends) continue;
      trace->messages.push_back({block.gpu, block.send_peer, order.rounds[wiring_.receiver[index]],
                                 step.source.count,
                                 describe(step.reads_source ? step.source : step.destination),
                                 describe(SourceLine(program_.path.c_str(), step.line))});
    }
    Proof proof;
    check_postcondition(
        memory_, [&](Site site) { return program_.name(site.step); }, proof);
    return proof;
  }

 private:
  void run_step(std::uint32_t index) {
    const Instruction& step = program_.steps[index];
    const Site site{program_.block_of(index).gpu, index};
    std::optional<Contents> value;
    const auto fold = [&](Contents operand) {
      if (value) memory_.combine(Contents(*value), operand, site, *value);
      if (!value) value = std::move(operand);
    };
    const auto read = [&](const Range& range) {
      Contents contents;
      memory_.read(site.rank, range, contents);
      return contents;
    };
    if (step.receives) fold(std::move(held_.extract(wiring_.sender[index]).mapped()));
    if (destination_last_ && is_fused(program_, index))
      fold(std::move(held_.extract(index - 1).mapped()));
    if (step.reads_source) fold(read(step.source));
    if (destination_last_ && is_fused(program_, index + 1)) {
      held_[index] = *std::move(value);
      return;
    }
    if (step.reads_destination) fold(read(step.destination));
    if (step.writes) memory_.write(step.destination, *value, site);
    if (step.sends) held_[index] = *std::move(value);
  }

  const Program& program_;
  const Wiring& wiring_;
  bool destination_last_;
  SymbolicMemory memory_;
  /// Messages in flight and partial sums of merged reductions, keyed by the step that made them.
  std::unordered_map<std::uint32_t, Contents> held_;
};

/// Adds a note if a step receives and reduces with a src that differs from its dst. msccl-tools
/// writes such a step to mean "add the message to dst", but the runtime adds it to the local src.
void note_src_dst_mismatch(const Program& program, const Shape& shape, Flaw& flaw) {
  for (std::uint32_t index = 0; index < program.steps.size(); ++index) {
    const Instruction& step = program.steps[index];
    const int rank = program.block_of(index).gpu;
    if (!step.receives || !step.reads_source ||
        resolve(step.source, shape, rank) == resolve(step.destination, shape, rank)) {
      continue;
    }
    flaw.notes.push_back(fmt::format(
        "a likely cause: {} is an {} whose src and dst differ; the runtime adds the message to the "
        "local src, where msccl-tools means dst",
        program.name(index), step.type));
    return;
  }
}

Proof prove_values(const Program& program, const Wiring& wiring, const Order& order,
                   const Shape& shape, Trace* trace) {
  Proof proof = Evaluator(program, wiring, shape, false).run(order, trace);
  if (proof.flaws.empty() && program.protocol != Protocol::ll) {
    proof = Evaluator(program, wiring, shape, true).run(order, nullptr);
    for (Flaw& flaw : proof.flaws) {
      flaw.notes.emplace_back(
          "only where the runtime merges reductions and adds their destination last, as Simple "
          "does in larger calls");
    }
  }
  if (!proof.holds(Obligation::provenance)) note_src_dst_mismatch(program, shape, proof.flaws[0]);
  return proof;
}

}  // namespace

Proof prove(const Program& program, const Shape& shape, const ProofOptions& options) {
  Wiring wiring;
  std::optional<Flaw> flaw = first_step_flaw(program, shape);
  if (!flaw) flaw = wire(program, wiring);
  if (!flaw) flaw = progress_flaw(program, wiring);
  if (flaw && !flaw->warning) return {.examined = {flaw->obligation}, .flaws = {*flaw}};

  const Order order = find_order(program, wiring);
  Proof proof;
  try {
    proof = prove_values(program, wiring, order, shape, options.trace);
  } catch (const TooManySteps&) {
    return {.status = Proof::Status::too_large};
  }
  if (auto race = race_flaw(program, wiring, order, shape)) {
    for (Flaw& wrong : proof.flaws) wrong.notes.emplace_back("in one order of the steps that race");
    proof.flaws.insert(proof.flaws.begin(), *std::move(race));
  }
  if (flaw) proof.flaws.push_back(*std::move(flaw));
  for (Flaw& warning : portability_flaws(program)) proof.flaws.push_back(std::move(warning));
  using enum Obligation;
  proof.examined.insert({bounds, matching, progress, races});

  proof.sent.resize(program.gpus.size());
  for (const std::uint32_t index : order.steps) {
    proof.steps = order.rounds[index];
    if (!program.steps[index].sends) continue;
    Claim& sent = proof.sent[static_cast<std::size_t>(program.block_of(index).gpu)];
    sent.elements += program.steps[index].source.count;
    ++sent.messages;
  }
  return proof;
}

}  // namespace lockstep::msccl
