#include "collectives/prover/postcondition.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

using Run = SymbolicMemory::Run;

/// What a stretch of the output should hold.
struct ExpectedRun {
  std::size_t index = 0;  ///< The index in the inputs of its first element.
  /// The rank whose input it copies; empty if it reduces all ranks' inputs.
  std::optional<int> from{};
  std::size_t count = SIZE_MAX;  ///< The length of the stretch, in elements.
};

class PostconditionCheck {
 public:
  PostconditionCheck(SymbolicMemory& memory, const SiteNamer& name)
      : memory_(memory), trees_(memory.trees()), shape_(memory.shape()), name_(name) {}

  /// Checks that each element of each output is made of the right inputs, each exactly once.
  std::optional<Flaw> provenance() {
    for (int rank = 0; rank < shape_.world; ++rank) {
      if (!has_output(shape_.collective, rank, shape_.root)) continue;
      std::size_t offset = 0;
      for (Run rest : output_of(rank)) {
        while (rest.count > 0) {
          const ExpectedRun wanted = expected_at(rank, offset);
          Run run = rest;
          run.count = std::min(rest.count, wanted.count);
          const bool whole = wanted.from ? run.tree == Trees::input_of(*wanted.from)
                                         : trees_.is_complete(run.tree);
          if (!whole || run.index != wanted.index)
            return wrong_value_flaw(rank, offset, run, wanted);
          offset += run.count;
          rest.index += run.count;
          rest.count -= run.count;
        }
      }
    }
    return std::nullopt;
  }

  /// Checks that all ranks reduce each element in the same order, and so get the same bits.
  std::optional<Flaw> identity() {
    const SymbolicMemory::Contents first = output_of(0);
    for (int rank = 1; rank < shape_.world; ++rank) {
      // Provenance has been proved, so a run's index in the inputs is also its offset in the
      // output.
      auto ours = first.begin();
      for (const Run& theirs : output_of(rank)) {
        for (; ours != first.end() && ours->index < theirs.index + theirs.count; ++ours) {
          if (!trees_.same_order(ours->tree, theirs.tree))
            return different_order_flaw(*ours, theirs, rank);
          if (ours->index + ours->count > theirs.index + theirs.count) break;
        }
      }
    }
    return std::nullopt;
  }

 private:
  const SymbolicMemory::Contents& output_of(int rank) {
    const std::size_t count = output_count(shape_.collective, shape_.count, shape_.world);
    memory_.read(rank, {Buffer::output, 0, count}, contents_);
    return contents_;
  }

  ExpectedRun expected_at(int rank, std::size_t offset) const {
    const ElementSource source = element_source(shape_, rank, offset);
    ExpectedRun wanted{.index = source.index, .count = shape_.count - offset % shape_.count};
    if (source.rank != ChunkSource::all_ranks) wanted.from = source.rank;
    return wanted;
  }

  static std::string inputs_of(const std::vector<int>& ranks) {
    return fmt::format("the input{} of {}", ranks.size() > 1 ? "s" : "", rank_list(ranks));
  }

  /// Returns the cause, and a phrase that says what is wrong with the run.
  std::pair<Cause, std::string> diagnose(const Run& run, const ExpectedRun& wanted) const {
    if (run.tree == Trees::undefined && run.writer.rank == Site::nowhere)
      return {Cause::unwritten, "is never written"};
    std::vector<std::uint64_t> times(static_cast<std::size_t>(shape_.world));
    for (const auto& [leaf, count] : trees_.leaves(run.tree)) {
      const auto [rank, distance] = leaf;
      if (rank < 0) return {Cause::undefined_data, "depends on memory that was never written"};
      const Range held{Buffer::input, run.index + static_cast<std::size_t>(distance), run.count};
      if (held.offset != wanted.index || rank != wanted.from.value_or(rank)) {
        return {Cause::misplaced_data,
                fmt::format("holds {} of rank {}, where {}{} belongs", describe(held), rank,
                            describe(Range{Buffer::input, wanted.index, run.count}),
                            wanted.from ? fmt::format(" of rank {}", *wanted.from) : "")};
      }
      times[static_cast<std::size_t>(rank)] = count;
    }
    std::vector<int> missing;
    std::vector<int> doubled;
    for (int rank = 0; rank < shape_.world; ++rank) {
      const std::uint64_t count = times[static_cast<std::size_t>(rank)];
      if (count == 0 && !wanted.from) missing.push_back(rank);
      if (count > 1) doubled.push_back(rank);
    }
    if (doubled.empty()) return {Cause::missing_input, "lacks " + inputs_of(missing)};
    const bool twice = *std::max_element(times.begin(), times.end()) == 2;
    return {Cause::doubled_input,
            fmt::format("holds {} {}{}", inputs_of(doubled), twice ? "twice" : "more than once",
                        missing.empty() ? "" : ", and lacks " + inputs_of(missing))};
  }

  Flaw wrong_value_flaw(int rank, std::size_t offset, const Run& run,
                        const ExpectedRun& wanted) const {
    const auto [cause, words] = diagnose(run, wanted);
    Flaw flaw{Obligation::provenance, cause,
              fmt::format("rank {}: {} {}", rank,
                          describe(Range{Buffer::output, offset, run.count}), words)};
    const auto mistake = trees_.first_mistake(run.tree);
    std::string blamed;
    if (!trees_.is_leaf(run.tree)) {
      blamed = name_(trees_[mistake.value_or(run.tree)].site);
      flaw.message += (mistake ? "; it goes wrong at " : "; it is last reduced at ") + blamed;
    }
    if (run.writer.rank == Site::nowhere) {
      if (run.tree != Trees::undefined) flaw.message += "; no step writes it";
    } else if (const std::string writer = name_(run.writer); blamed.empty()) {
      flaw.message += "; it is last written at " + writer;
    } else if (writer != blamed) {
      flaw.notes.push_back("last written at " + writer);
    }
    return flaw;
  }

  Flaw different_order_flaw(const Run& ours, const Run& theirs, int rank) {
    const std::size_t first = std::max(ours.index, theirs.index);
    const std::size_t end = std::min(ours.index + ours.count, theirs.index + theirs.count);
    const std::vector<float> inputs = trees_.inputs_that_differ(ours.tree, theirs.tree);
    std::vector<std::string> given;
    for (std::size_t from = 0; from < inputs.size(); ++from) {
      if (inputs[from] != 0) given.push_back(fmt::format("{} on rank {}", inputs[from], from));
    }
    Flaw flaw{Obligation::identity, Cause::ranks_differ,
              fmt::format("ranks 0 and {} sum {} in different orders: with f32 inputs of {}{}, "
                          "rank 0 gets {} and rank {} gets {}",
                          rank, describe(Range{Buffer::output, first, end - first}), joined(given),
                          inputs.size() > given.size() ? " and 0 elsewhere" : "",
                          trees_.sum(ours.tree, inputs), rank, trees_.sum(theirs.tree, inputs))};
    constexpr int max_world_to_show_trees = 16;
    for (const auto& [who, tree] : {std::pair{0, ours.tree}, {rank, theirs.tree}}) {
      flaw.notes.push_back(
          fmt::format("rank {}: {}last reduced at {}", who,
                      shape_.world <= max_world_to_show_trees ? trees_.describe(tree) + ", " : "",
                      name_(trees_[tree].site)));
    }
    return flaw;
  }

  SymbolicMemory& memory_;
  Trees& trees_;
  const Shape& shape_;
  const SiteNamer& name_;
  SymbolicMemory::Contents contents_;
};

}  // namespace

void check_postcondition(SymbolicMemory& memory, const SiteNamer& name, Proof& proof) {
  PostconditionCheck check(memory, name);
  proof.examined.insert(Obligation::provenance);
  std::optional<Flaw> flaw = check.provenance();
  // If nothing is reduced, outputs that come from the right inputs are identical already.
  if (!flaw && is_replicated(memory.shape().collective)) {
    proof.examined.insert(Obligation::identity);
    if (reduces(memory.shape().collective)) flaw = check.identity();
  }
  if (flaw) proof.flaws.push_back(*std::move(flaw));
}

}  // namespace lockstep
