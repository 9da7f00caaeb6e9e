// Lockstep's interface for schedules, in C++17 or later. It needs no library.
//
// An algorithm is a function that tells a Builder what one rank does. It never sees data, so its
// schedule can be proved, and then runs on any transport. It must give the same steps whenever it
// is asked the same, and may be called from several threads at once.
//
// Later versions only add members at the ends of these types, so a plug-in built with this header
// keeps working.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

namespace lockstep {

enum class Collective : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  broadcast,
  all_to_all,  ///< Share j of rank i's input becomes share i of rank j's output.
  reduce,      ///< Here and in a gather, only the root may write its output.
  gather,
  scatter,
  send_recv  ///< Each rank's input becomes the output of the next rank round the ring.
};

/// Everything that a schedule may depend on, apart from the rank.
struct Shape {
  Collective collective = Collective::all_reduce;
  int world = 1;
  /// The number of elements. As in NCCL, it counts only one rank's share if a buffer has a share
  /// for each rank.
  std::size_t count = 0;
  int root = 0;
  /// Whether the input is the output, or the smaller of them is this rank's share of the larger.
  bool in_place = false;
};

constexpr std::size_t input_count(Collective collective, std::size_t count, int world) {
  const bool has_shares = collective == Collective::reduce_scatter ||
                          collective == Collective::all_to_all || collective == Collective::scatter;
  return has_shares ? count * static_cast<std::size_t>(world) : count;
}

constexpr std::size_t output_count(Collective collective, std::size_t count, int world) {
  const bool has_shares = collective == Collective::all_gather ||
                          collective == Collective::all_to_all || collective == Collective::gather;
  return has_shares ? count * static_cast<std::size_t>(world) : count;
}

/// Returns `index` modulo `size`. The result is never negative.
constexpr int wrapped(int index, int size) { return (index % size + size) % size; }

enum class Buffer { input, output, scratch };

/// Consecutive elements of one buffer.
struct Range {
  Buffer buffer = Buffer::input;
  std::size_t offset = 0;
  std::size_t count = 0;

  Range part(std::size_t from, std::size_t length) const { return {buffer, offset + from, length}; }

  /// A chunk is one of `of` near-equal parts; the first count % `of` are one element longer.
  /// The index wraps around, so that a ring needs no modulo of its own.
  Range chunk(int index, int of) const {
    const int first = wrapped(index, of);
    return chunks(first, first + 1, of);
  }

  /// Returns the chunks from `first` up to, but not including, `end`.
  Range chunks(int first, int end, int of) const {
    const std::size_t shorter = count / static_cast<std::size_t>(of);
    const std::size_t longer_ones = count % static_cast<std::size_t>(of);
    const auto start = [&](int chunk) {
      const auto index = static_cast<std::size_t>(chunk);
      return index * shorter + (index < longer_ones ? index : longer_ones);
    };
    return part(start(first), start(end) - start(first));
  }
};

struct Transfer {
  int peer = 0;
  Range range;
};

/// An argument that takes `{{peer, range}, ...}`, `{}` or a vector. It does not copy them.
class Transfers {
 public:
  Transfers() = default;
  Transfers(std::initializer_list<Transfer> list) : Transfers(list.begin(), list.end()) {}
  Transfers(const std::vector<Transfer>& list)
      : Transfers(list.data(), list.data() + list.size()) {}

  const Transfer* begin() const { return begin_; }
  const Transfer* end() const { return end_; }

 private:
  Transfers(const Transfer* first, const Transfer* last) : begin_(first), end_(last) {}

  const Transfer* begin_ = nullptr;
  const Transfer* end_ = nullptr;
};

/// A place in the source, for messages. As a default argument, it is the line of the call.
struct SourceLine {
#ifdef __CUDACC__
  __host__ __device__
#endif
  SourceLine(const char* in = __builtin_FILE(), int at = __builtin_LINE())
      : file(in), line(at) {
  }
  const char* file;
  int line;
};

/// Records the steps of one rank. Ranges with no elements are dropped, so an algorithm needs no
/// special case for small counts. Out of place, the input must not be written.
class Builder {
 public:
  const Shape& shape() const { return shape_; }
  int rank() const { return rank_; }
  int world() const { return shape_.world; }
  int root() const { return shape_.root; }
  bool in_place() const { return shape_.in_place; }
  /// Returns the rank that is `distance` places further round the ring. A negative distance goes
  /// backwards.
  int neighbour(int distance) const { return wrapped(rank_ + distance, shape_.world); }

  Range input() const {
    return {Buffer::input, 0, input_count(shape_.collective, shape_.count, shape_.world)};
  }
  Range output() const {
    return {Buffer::output, 0, output_count(shape_.collective, shape_.count, shape_.world)};
  }
  /// Returns a new range of working memory. Its contents are undefined.
  virtual Range scratch(std::size_t count) = 0;

  /// Starts all the sends and receives together, and ends when all are complete. A send may wait
  /// for its receive. Transfers between two ranks match in order. The range of a receive must not
  /// overlap that of any other transfer in the exchange.
  virtual void exchange(Transfers sends, Transfers receives, SourceLine source = {}) = 0;
  void send(int peer, Range range, SourceLine source = {}) {
    exchange({{peer, range}}, {}, source);
  }
  void receive(int peer, Range range, SourceLine source = {}) {
    exchange({}, {{peer, range}}, source);
  }

  /// Computes to = left op right. Here and in `copy`, `to` may be the same range as an operand, but
  /// must not partly overlap one.
  virtual void reduce(Range to, Range left, Range right, SourceLine source = {}) = 0;
  virtual void copy(Range to, Range from, SourceLine source = {}) = 0;

  /// Names the steps that follow, for `lockstep trace`.
  virtual void phase(const char* name) = 0;

 protected:
  Builder(const Shape& shape, int rank) : rank_(rank), shape_(shape) {}
  ~Builder() = default;

 private:
  int rank_;
  Shape shape_;
};

/// What one rank sends in one collective.
struct Claim {
  std::uint64_t elements = 0;
  std::uint64_t messages = 0;
};

/// An algorithm of your own. It needs a name and at least one collective; the other members may be
/// left out.
struct Definition {
  const char* name = nullptr;
  void (*all_reduce)(Builder&) = nullptr;
  void (*reduce_scatter)(Builder&) = nullptr;
  void (*all_gather)(Builder&) = nullptr;
  void (*broadcast)(Builder&) = nullptr;
  /// A formula for what each rank sends. If it is given, the schedule is checked against it.
  Claim (*claim)(const Shape&, int rank) = nullptr;
  /// A formula for the number of exchanges in the longest chain. The schedule may take fewer only
  /// with a count below world^2, where chunks can be empty.
  std::uint64_t (*steps)(const Shape&) = nullptr;
  /// Says which world sizes the algorithm supports. The others are counted as skipped.
  bool (*supports_world)(int world) = nullptr;

  // Since version 2.
  void (*all_to_all)(Builder&) = nullptr;
  void (*reduce)(Builder&) = nullptr;
  void (*gather)(Builder&) = nullptr;
  void (*scatter)(Builder&) = nullptr;
  void (*send_recv)(Builder&) = nullptr;
  /// Whether `all_to_all` and `send_recv` also work in place, as they do in MPI but not in NCCL.
  bool exchanges_in_place = false;
};

struct Definitions {
  static constexpr std::uint32_t present_version = 2;

  std::uint32_t version;
  const Definition* first;
  std::size_t count;
};

}  // namespace lockstep

/// Makes a shared library a plug-in: LOCKSTEP_SCHEDULES({.name = "mine", .all_reduce = f}, ...)
#define LOCKSTEP_SCHEDULES(...)                                                          \
  extern "C" __attribute__((visibility("default"))) const lockstep::Definitions*         \
  lockstep_schedules() {                                                                 \
    static const lockstep::Definition all[] = {__VA_ARGS__};                             \
    static const lockstep::Definitions list{lockstep::Definitions::present_version, all, \
                                            sizeof all / sizeof all[0]};                 \
    return &list;                                                                        \
  }
