#pragma once

#include <array>
#include <memory_resource>

#include "collectives/prover/trees.hpp"

namespace lockstep {

/// Where a range really lies. In place, the input and the output share the larger one's memory.
Range resolve(const Range& range, const Shape& shape, int rank);
/// Of resolved ranges.
bool overlap(const Range& a, const Range& b);

/// What every rank's buffers hold, as runs of elements with one history. Its cost grows with the
/// number of runs, and not with their lengths.
class SymbolicMemory {
 public:
  /// Its i-th element is `tree` over the inputs' element `index` + i.
  struct Run {
    std::size_t count = 0;
    Trees::Id tree = Trees::undefined;
    std::size_t index = 0;
    Site writer{};
  };
  using Contents = std::vector<Run>;

  /// Throws TooManySteps once more than `most_runs` have been written.
  SymbolicMemory(const Shape& shape, std::size_t most_runs);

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
  /// Runs that cover all offsets, keyed by their first.
  class Line {
   public:
    Line() : last_(runs_.emplace(0, Run{.count = SIZE_MAX}).first) {}
    Line(const Line&) = delete;
    Line& operator=(const Line&) = delete;

    void read(std::size_t offset, std::size_t count, Contents& into);
    void write(std::size_t offset, const Run& run);

   private:
    using Runs = std::pmr::map<std::size_t, Run>;
    using Position = Runs::iterator;
    Position find(std::size_t offset);
    /// Cuts the run in two at the offset, and returns the second part.
    Position cut(Position run, std::size_t offset);

    /// Keeps a line's runs together, which is what a large world's time depends on.
    std::pmr::monotonic_buffer_resource arena_{256};
    Runs runs_{&arena_};
    std::vector<Runs::node_type> spare_;  ///< The arena frees nothing, so erased runs are reused.
    Position last_;                       ///< Schedules mostly go on next to where they were.
  };

  Line& line(int rank, Buffer buffer) {
    return lines_[static_cast<std::size_t>(rank)][static_cast<std::size_t>(buffer)];
  }

  Shape shape_;
  Trees trees_;
  std::vector<std::array<Line, 3>> lines_;
  std::size_t runs_left_;
};

}  // namespace lockstep
