#pragma once

#include <array>
#include <memory_resource>

#include "collectives/prover/trees.hpp"

namespace lockstep {

/// Returns the memory that a range refers to. In place, the input and the output are both parts of
/// the larger of the two, which is then called the output.
Range resolve(const Range& range, const Shape& shape, int rank);
/// Both ranges must have come from `resolve`.
bool overlap(const Range& a, const Range& b);

/// What every rank's buffers hold, as runs of consecutive elements that were computed in the same
/// way. Its cost grows with the number of runs, and not with their lengths.
class SymbolicMemory {
 public:
  /// Element i of a run is the result of applying `tree` to element `index` + i of the inputs.
  struct Run {
    std::size_t count = 0;
    Trees::Id tree = Trees::undefined;
    std::size_t index = 0;
    Site writer{};
  };
  using Contents = std::vector<Run>;

  /// Throws TooManySteps once more than `max_runs` have been written.
  SymbolicMemory(const Shape& shape, std::size_t max_runs);

  const Shape& shape() const { return shape_; }
  Trees& trees() { return trees_; }

  // Ranges must be in bounds. Results go to the caller's vectors, so that a step allocates nothing.
  void read(int rank, const Range& range, Contents& into);
  void write(int rank, const Range& range, const Contents& contents, Site writer);
  void write(const Range& range, const Contents& contents, Site writer) {
    write(writer.rank, range, contents, writer);
  }
  void combine(const Contents& left, const Contents& right, Site site, Contents& into);

 private:
  /// The contents of one buffer, as runs that cover every offset and are keyed by where they start.
  class BufferRuns {
   public:
    BufferRuns() : last_(runs_.emplace(0, Run{.count = SIZE_MAX}).first) {}
    BufferRuns(const BufferRuns&) = delete;
    BufferRuns& operator=(const BufferRuns&) = delete;

    void read(std::size_t offset, std::size_t count, Contents& into);
    void write(std::size_t offset, const Run& run);

   private:
    using Runs = std::pmr::map<std::size_t, Run>;
    using Position = Runs::iterator;
    Position find(std::size_t offset);
    /// Cuts the run in two at the offset, and returns the second part.
    Position cut(Position run, std::size_t offset);

    /// The arena keeps a buffer's runs close together in memory. Cache misses decide how long the
    /// proof of a large world takes.
    std::pmr::monotonic_buffer_resource arena_{256};
    Runs runs_{&arena_};
    std::vector<Runs::node_type> spare_;  ///< The arena frees nothing, so erased runs are reused.
    Position last_;  ///< The run that was used last. A schedule's next access is usually beside it.
  };

  BufferRuns& runs_of(int rank, Buffer buffer) {
    return buffers_[static_cast<std::size_t>(rank)][static_cast<std::size_t>(buffer)];
  }

  Shape shape_;
  Trees trees_;
  std::vector<std::array<BufferRuns, 3>> buffers_;
  std::size_t runs_left_;
};

}  // namespace lockstep
