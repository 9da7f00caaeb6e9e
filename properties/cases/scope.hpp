#pragma once

#include "properties/cases/call_profile.hpp"
#include "properties/cases/named.hpp"

namespace lockstep {

/// What a check is asked to cover.
struct Scope {
  std::vector<int> worlds{1, 2, 3, 4, 5, 6, 7, 8};  ///< They are in ascending order.
  std::vector<DType> dtypes = every<DType>();
  std::vector<Op> ops = every<Op>();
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
};

using Reduction = std::pair<NamedType, Op>;

/// The part of a scope that a target supports at one world size, as far as is known.
class SupportedCases {
 public:
  SupportedCases(const Scope& scope, const Capabilities& capabilities, int world);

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
};

/// Returns the scope's types, simplest first, each under all of the target's names for it.
std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities);

}  // namespace lockstep
