#pragma once

#include <optional>

#include "collectives/core/capabilities.hpp"
#include "trainers/job/settings.hpp"
#include "trainers/model/synthetic.hpp"

// A case is a small value. Every rank makes its inputs again from the seeds in it.
namespace lockstep {

/// exact: a result that no order of operations can change. rounding: mixed magnitudes and
/// cancellation. special: NaN, infinities, zeros, subnormals, and integers that overflow.
enum class Family : std::uint8_t { exact, rounding, special };
/// The communicator of a call. The two halves, even and odd ranks, run at the same time.
enum class Group : std::uint8_t { world, duplicate, reversed, halves };
/// The end of each buffer that lies against a page which may not be touched.
enum class Edge : std::uint8_t { front, back };

const Spellings& spellings(Family);
const Spellings& spellings(Group);
const Spellings& spellings(Edge);

struct Layout {
  Edge edge = Edge::front;
  std::size_t input_offset = 0;  ///< Elements between the buffer and its page.
  std::size_t output_offset = 0;
  bool read_only_input = false;

  auto operator<=>(const Layout&) const = default;
};

struct Call {
  Collective collective = Collective::all_reduce;
  NamedType type{};
  Op op = Op::sum;
  std::size_t count = 1;
  bool in_place = false;
  int root = 0;
  Family family = Family::exact;
  std::uint64_t seed = 0;
  std::size_t first_column = 0;  ///< Shifts the inputs, so that shrinking can keep one element.
  Group group = Group::world;
  Layout layout{};
  std::size_t repeat = 1;  ///< Repetition i takes its inputs from seed + i.
  int late_rank = 0;
  int late_microseconds = 0;  ///< How long that rank sleeps before the call.

  /// Of the larger buffer.
  std::size_t bytes(int world) const;
  /// Whether any data has to go from one rank to another.
  bool moves_data(int world) const { return count > 0 && world > (group == Group::halves ? 2 : 1); }
  auto operator<=>(const Call&) const = default;
};

struct TrainingCase {
  SyntheticJob job{};
  Settings settings{};

  bool operator==(const TrainingCase&) const = default;
};

/// Calls with no barrier between them, or a short training run.
struct Case {
  int ranks = 1;
  std::vector<Call> calls{};
  bool strict = false;
  bool delays = false;
  bool monitored = false;  ///< Traffic comes from the MPI library's own monitoring.
  std::optional<TrainingCase> training{};

  std::size_t executions() const;
  /// Of the largest call.
  std::size_t bytes() const;
  bool is_large() const { return bytes() >= 1U << 30; }
  bool operator==(const Case&) const = default;
};

/// Fits roots, late ranks and shards to the rest of the case. False if no work is left in it.
bool make_valid(Case& tried);

/// One rank's place in a call's communicator.
struct Membership {
  Membership(Group group, int ranks, int world_rank);

  int colour;
  int rank;
  int size;
  /// The world rank of a member.
  int world_rank(int member) const { return first_ + member * stride_; }

 private:
  int first_;
  int stride_;
};

/// "all_reduce  f32 sum  3 ranks  4 elements  out of place", then whatever is not the default.
std::string describe(const Call& call, int ranks);
std::vector<std::string> describe(const Case& tried);
/// "7 ranks x 40,961 elements"
std::string describe_size(const Case& tried);

}  // namespace lockstep
