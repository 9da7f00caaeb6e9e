#pragma once

#include <optional>

#include "collectives/core/capabilities.hpp"
#include "collectives/core/nodes.hpp"
#include "simulator/values/conditions.hpp"
#include "trainers/job/settings.hpp"
#include "trainers/model/synthetic.hpp"

// A case is a small value that holds seeds instead of data. Each rank generates its inputs from
// those seeds.
namespace lockstep {

/// The kind of input values.
enum class Family : std::uint8_t {
  exact,     ///< Any order of operations gives the same result.
  rounding,  ///< Magnitudes are mixed, and values cancel each other.
  special,   ///< NaNs, infinities, zeros, subnormals, and integers that overflow.
  // The rest are for calls that are compressed. A region is a few blocks long.
  dominant,   ///< In each region, one rank is a hundred times larger than the others.
  lone,       ///< Values lie so far apart, among zeros, that each is the largest of its block.
  dense,      ///< All ranks have bell-shaped values of one size, as gradients do.
  positive,   ///< All ranks have positive values of one size.
  negative,   ///< The same values, negated.
  zeros,      ///< Every value is zero.
  constant,   ///< Each rank has one value throughout.
  level,      ///< One rank dominates, and every second value is its largest, in every block.
  stepped,    ///< As `dominant`, but each region has a magnitude of its own.
  outliers,   ///< A few values are far larger than their neighbours.
  mixed,      ///< Each region is of another family, and in some a few ranks have only zeros.
  limits,     ///< The ends of the format's range, and values half-way between two of its codes.
  nonfinite,  ///< As `dominant`, with a few NaNs and infinities.
};
/// The families for calls that are not compressed.
inline constexpr std::array plain_families{Family::exact, Family::rounding, Family::special};

/// The communicator that a call runs on. With `halves`, the even ranks and the odd ranks each form
/// one, and the two run at the same time.
enum class Group : std::uint8_t { world, duplicate, reversed, halves };
/// The end of each buffer that lies next to a guard page.
enum class Edge : std::uint8_t { front, back };

const Spellings& spellings(Family);
const Spellings& spellings(Group);
const Spellings& spellings(Edge);

struct Layout {
  Edge edge = Edge::front;
  std::size_t input_offset = 0;  ///< The number of elements between the buffer and its guard page.
  std::size_t output_offset = 0;
  bool read_only_input = false;
  /// Above 1, the target gets a view whose elements lie this far apart.
  std::size_t stride = 1;
  /// A gradient hook gets the elements in this many buckets, which are under way at the same time.
  std::size_t buckets = 1;
  /// A non-blocking MPI function gets the elements in this many calls, which are all in flight at
  /// once.
  std::size_t in_flight = 1;
  /// The buffers lie in memory that the target has shared among the ranks.
  bool registered = false;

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
  /// Shifts the inputs by this many elements. Shrinking uses it to drop leading elements while the
  /// rest keep their values.
  std::size_t first_column = 0;
  Group group = Group::world;
  Layout layout{};
  std::size_t repeat = 1;  ///< Repetition i takes its inputs from seed + i.
  int late_rank = 0;
  int late_microseconds = 0;  ///< How long that rank sleeps before the call.
  /// The first repetition is an ordinary call, as a warm-up. The second is captured in a CUDA graph
  /// and launched, and the rest launch that graph again without calling the target.
  bool graph = false;
  /// Decides all that simulated GPUs do, and is 0 in a case that was not made for them.
  /// Neighbouring calls with the same seed and assumption form a batch, which is queued without a
  /// wait.
  std::uint64_t machine_seed = 0;
  sim::Assumption dropped = sim::Assumption::none;
  /// What the target declares. The call is held to its bound if it covers the call.
  std::optional<Lossy> lossy{};
  /// Compressed inputs reach up to 2^exponent. If this is empty, the seed chooses an ordinary one.
  std::optional<int> exponent{};
  /// Moves each rank's compressed inputs this many ranks up. Only a diagnosis does so.
  int rotation = 0;

  bool is_lossy() const { return lossy && lossy->covers(collective, type.dtype, op); }
  /// Whether its operator, and perhaps its type, is one that only MPI has.
  bool is_mpi_only() const { return !is_arithmetic(effective_op(collective, op)); }
  /// Returns `family`, or its nearest match if it does not suit the call's type or compression.
  Family suitable_family() const;
  /// The size of the larger buffer, in bytes.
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

/// One test of a target: either a sequence of calls with no barrier between them, or a short
/// training run.
struct Case {
  int ranks = 1;
  std::vector<Call> calls{};
  bool strict = false;
  bool delays = false;
  bool monitored = false;  ///< Traffic comes from the MPI library's own monitoring.
  std::optional<TrainingCase> training{};
  Nodes nodes{};
  bool shuts_down = false;  ///< After the last call, the target and MPI are shut down.

  std::size_t executions() const;
  /// The size of the largest buffer of any call, in bytes.
  std::size_t bytes() const;
  bool has_graph() const;
  bool has_strided_view() const;
  /// Returns the first assumption of simulated GPUs that any call drops.
  sim::Assumption dropped() const;
  bool is_large() const { return bytes() >= 1U << 30; }
  bool operator==(const Case&) const = default;
};

/// Adjusts roots, late ranks and shards so that they fit the rest of the case. Returns false if the
/// case has no work left in it.
bool make_valid(Case& tried);

/// Returns the case with other machine seeds, which `salt` chooses. Its batches stay the same.
Case with_other_machine_seeds(Case tried, std::uint64_t salt);

/// One rank's place in a call's communicator.
struct Membership {
  Membership(Group group, int ranks, int world_rank);

  int colour;
  int rank;
  int size;
  /// Returns the world rank of the member that has this rank in the communicator.
  int world_rank(int member) const { return first_ + member * stride_; }

 private:
  int first_;
  int stride_;
};

/// Returns text such as "all_reduce  f32 sum  3 ranks  4 elements  out of place", followed by each
/// setting that differs from its default.
std::string describe(const Call& call, int ranks);
std::vector<std::string> describe(const Case& tried);
/// Returns text such as "7 ranks x 40,961 elements".
std::string describe_size(const Case& tried);

}  // namespace lockstep
