#pragma once

#include "collectives/core/mpi_reductions.hpp"
#include "properties/cases/call_profile.hpp"
#include "properties/cases/named.hpp"

namespace lockstep {

/// Returns every operator but mulsum, which is only a sum in disguise and is checked on request.
std::vector<Op> default_ops();

/// What a check is asked to cover.
struct Scope {
  std::vector<int> worlds{1, 2, 3, 4, 5, 6, 7, 8};  ///< They are in ascending order.
  std::vector<DType> dtypes = every<DType>();
  std::vector<Op> ops = default_ops();
  std::vector<Collective> collectives = every<Collective>();
  bool training = true;
  bool large = false;   ///< Adds buffers above 2 GiB and 2^31 elements.
  bool graphs = false;  ///< Adds calls that are captured in CUDA graphs and replayed.
  std::uint64_t seed = 1;
  std::optional<std::size_t> cases{};  ///< If set, the check runs only this many cases.
  std::optional<double> seconds{};     ///< If set, the check goes on for this long instead.
  /// If set, the check ends soon after its first finding of at least this severity.
  std::optional<Severity> stop_at{};
  std::string traffic_limit{};
  /// A case for each of these runs first, and runs even if the time limit has passed.
  NamedByUser named{};
  std::vector<NamedType> mpi_types = every_mpi_type();
  /// Whether a target on MPI also gets a light pass in a few larger worlds.
  bool far_worlds = false;
  /// If this is not empty, the check runs in these layouts and in no other way.
  std::vector<Nodes> nodes{};
  bool pretends_nodes =
      true;  ///< A target that asks for its node also gets layouts of the check's choice.
  bool whole_sweep = false;  ///< Even a target in Python gets all of the sweep.
  /// If the check has no other limit and would take longer than this, it runs a sample.
  std::optional<double> seconds_before_sampling{};

  /// Whether a failure of this call is only a warning. That is so for what only MPI has, unless the
  /// user has named it.
  bool only_warns(const NamedType& type, Op op) const {
    return !is_arithmetic(op) && !contains(named.ops, op) && !contains(named.mpi_types, type);
  }
  bool only_warns(const CallProfile& call) const { return only_warns(call.type, call.op); }
  /// Whether the check has chosen this call's world or nodes itself, beyond the worlds above.
  bool is_in_light_pass(const CallProfile& call) const {
    return !contains(worlds, call.world) || (nodes.empty() && !call.nodes.empty());
  }
};

using Reduction = std::pair<NamedType, Op>;

/// The part of a scope that a target supports at one world size, as far as is known.
class SupportedCases {
 public:
  SupportedCases(const Scope& scope, const Capabilities& capabilities, int world);

  /// Returns a copy for another world, in which the target is taken to support the same.
  SupportedCases in_world(int world) const;

  /// Records that the target does not support the call's collective, type and operator.
  void decline(const Call& call);
  bool offers(const Call& call) const;
  bool trains(DType dtype) const;

  /// Whether every communicator of the group has a size that the scope asks for.
  bool offers(Group group) const;
  /// Returns the supported pairs of type and operator, simplest first: f32 comes before other
  /// types, and sum before other operators. A collective that does not reduce lists each type once.
  const std::vector<Reduction>& choices(Collective collective) const {
    return choices_.at(collective);
  }
  /// Returns the supported pairs of an all-reduce whose failures are only warnings. They are not
  /// among `choices`.
  const std::vector<Reduction>& lenient_choices() const { return lenient_choices_; }
  std::vector<NamedType> types() const;
  /// Returns the collectives in the scope that have at least one choice.
  const std::vector<Collective>& collectives() const { return collectives_; }

  const Scope& scope() const { return *scope_; }
  const Capabilities& capabilities() const { return *capabilities_; }
  int world() const { return world_; }

 private:
  const Scope* scope_;
  const Capabilities* capabilities_;
  int world_;
  std::vector<Collective> collectives_;
  std::map<Collective, std::vector<Reduction>> choices_;
  std::vector<Reduction> lenient_choices_;
};

/// Returns the scope's types, simplest first, each under all of the target's names for it. Those
/// that only MPI has come last.
std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities);

}  // namespace lockstep
