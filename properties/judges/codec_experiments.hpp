#pragma once

#include "properties/judges/diagnosis.hpp"

namespace lockstep {

/// Runs variations of one compressed call, each with every rank dominating in turn.
class CodecExperiments {
 public:
  /// An experiment neither passes nor fails if it could not run, or if its bound was too wide.
  struct Result {
    bool passes = false;
    std::optional<WrongOutput> wrong{};
    bool fails = false;
    double worst_share = 0;
    Case tried{};

    // Only the first few wrong elements of one rank are kept. So an element for which
    // `wrong_sample` returns null may still be wrong, unless `is_right_at` says otherwise.
    const Sample* wrong_sample(int world_rank, std::size_t element) const;
    bool is_right_at(int world_rank, std::size_t element) const;
  };

  /// Keeps the call's collective, type, operator, placement and declaration. `probe` must outlive
  /// this object.
  CodecExperiments(int ranks, const Call& call, const Probe& probe);

  /// Returns a call that gives each rank a chunk of this many blocks.
  Call call(Family family, double blocks = 2) const;
  /// Returns a call of this many elements that is made only once.
  Call single_call(Family family, std::size_t count) const;
  Result run(std::vector<Call> calls) const;
  Result run(Family family, double blocks = 2) const { return run({call(family, blocks)}); }

  // A target whose errors lie close to its bound passes or fails by chance, and that would prove
  // any explanation. So these two ask for more.
  /// Whether the call passes several times, with room to spare.
  bool clearly_passes(const Call& call) const;
  /// Whether the call fails every time.
  bool clearly_fails(const Call& call) const;

 private:
  int ranks_;
  Call base_;
  const Probe& probe_;
};

}  // namespace lockstep
