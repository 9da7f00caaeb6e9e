#pragma once

#include <cstddef>
#include <vector>

#include "collectives/element.hpp"

// An algorithm is a function that tells a Builder what one rank does. It never sees data, so its
// schedule runs on any transport.
namespace lockstep {

/// Everything that a schedule may depend on, but for the rank.
struct Shape {
  Collective collective = Collective::all_reduce;
  int world = 1;
  std::size_t count = 0;
  int root = 0;
  bool in_place = false;

  bool operator==(const Shape&) const = default;
};

enum class Buffer { input, output, scratch };

/// Consecutive elements of one buffer.
struct Range {
  Buffer buffer = Buffer::input;
  std::size_t offset = 0;
  std::size_t count = 0;

  Range part(std::size_t from, std::size_t length) const { return {buffer, offset + from, length}; }

  /// A chunk is one of `of` near-equal parts; the first count % `of` are one element longer.
  /// The index wraps around, so that a ring needs no modulo of its own.
  Range chunk(int index, int of) const;

  /// The chunks from `first` up to, and without, `end`.
  Range chunks(int first, int end, int of) const;

  bool operator==(const Range&) const = default;
};

struct Transfer {
  int peer = 0;
  Range range;
};

/// Defaults to the line of the call that leaves it out.
struct SourceLine {
  SourceLine(const char* in = __builtin_FILE(), int at = __builtin_LINE()) : file(in), line(at) {}
  const char* file;
  int line;
};

struct Step {
  enum class Kind { exchange, reduce, copy };

  Kind kind = Kind::copy;
  std::vector<Transfer> sends{};     ///< Of an exchange.
  std::vector<Transfer> receives{};  ///< Of an exchange.
  Range to{};                        ///< Of a reduce or a copy.
  Range left{};                      ///< Of a reduce, and the source of a copy.
  Range right{};                     ///< Of a reduce.
  SourceLine source{};
};

/// One rank's steps.
struct Schedule {
  std::vector<Step> steps;
  std::size_t scratch_count = 0;
};

/// Ranges with no elements are dropped, so no algorithm needs a case for small counts.
class Builder {
 public:
  Builder(const Shape& shape, int rank) : shape_(shape), rank_(rank) {}

  int rank() const { return rank_; }
  int world() const { return shape_.world; }
  int root() const { return shape_.root; }
  bool in_place() const { return shape_.in_place; }
  /// The rank `distance` places further round the ring; negative goes back.
  int neighbour(int distance) const;

  Range input() const;
  Range output() const;
  /// A new range of working memory. Its contents are undefined.
  Range scratch(std::size_t count);

  /// Sends and receives that start together and finish together. A send may wait for its receive.
  /// Transfers between two ranks match in order.
  void exchange(std::vector<Transfer> sends, std::vector<Transfer> receives,
                SourceLine source = {});
  void send(int peer, Range range, SourceLine source = {});
  void receive(int peer, Range range, SourceLine source = {});
  /// to = left op right
  void reduce(Range to, Range left, Range right, SourceLine source = {});
  void copy(Range to, Range from, SourceLine source = {});

  Schedule finish() { return std::move(schedule_); }

 private:
  Shape shape_;
  int rank_;
  Schedule schedule_;
};

}  // namespace lockstep
