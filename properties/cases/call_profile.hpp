#pragma once

#include <map>
#include <set>

#include "properties/cases/case.hpp"
#include "properties/symptoms/symptom.hpp"

namespace lockstep {

/// A way in which a call differs from the plainest one.
enum class Condition : std::uint8_t {
  in_place,
  inexact_inputs,
  special_inputs,
  uneven_count,
  other_communicator,
  offset_buffers,
  end_of_page,
  read_only_input,
  strict_mpi,
  several_calls,
  cuda_graph,
  strided_view,
  several_buckets,
  several_in_flight,
  pretended_nodes,
  shutdown,
  mpi_only,
  registered_buffers
};

constexpr unsigned bit_of(Condition condition) { return 1U << static_cast<int>(condition); }
const Spellings& spellings(Condition);

/// The features of one call that a fault is likely to depend on, apart from values and timing.
struct CallProfile {
  CallProfile(const Case& tried, const Call& call);
  /// Describes the call at which the symptom showed, or a training run as a whole.
  CallProfile(const Case& tried, const Symptom& symptom);
  /// Returns a profile for each call of the case, or a single one for a training run.
  static std::vector<CallProfile> all_of(const Case& tried);

  bool has(Condition condition) const { return (conditions & bit_of(condition)) != 0; }
  std::size_t bytes() const { return count * size_of(type.dtype); }
  auto operator<=>(const CallProfile&) const = default;

  /// A training run has only a world, its nodes and a type, since its calls are of many kinds.
  bool training = false;
  int world = 1;
  Collective collective = Collective::all_reduce;
  NamedType type{};
  Op op = Op::sum;
  std::size_t count = 0;
  unsigned conditions = 0;  ///< It has one bit for each `Condition`.
  Nodes nodes{};
};

/// Returns text such as "all_reduce f32 sum, 3 ranks, 7 elements, in-place".
std::string describe(const CallProfile& call);

/// The calls that ran to their end, each with the properties that held in it every time.
using CompletedCalls = std::map<CallProfile, std::set<Property>>;

/// The call at which the symptom showed.
const Call& call_at(const Case& tried, const Symptom& symptom);

}  // namespace lockstep
