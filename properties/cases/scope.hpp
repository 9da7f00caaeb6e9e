#pragma once

#include <functional>

#include "properties/cases/named.hpp"
#include "properties/cases/call_profile.hpp"

namespace lockstep {

struct Finding;
struct Occurrence;

/// What a check is asked to cover.
struct Scope {
  std::vector<int> worlds{1, 2, 3, 4, 5, 6, 7, 8};  ///< Ascending.
  std::vector<DType> dtypes = every<DType>();
  std::vector<Op> ops = every<Op>();
  std::vector<Collective> collectives = every<Collective>();
  bool training = true;
  bool large = false;  ///< Adds buffers above 2 GiB and 2^31 elements.
  std::uint64_t seed = 1;
  std::optional<std::size_t> cases{};  ///< Run just so many.
  std::optional<double> seconds{};     ///< Or go on for so long.
  /// End soon after the first finding that is at least so severe.
  std::optional<Severity> stop_at{};
  std::string traffic_limit{};
  std::string mistake{};  ///< A planted one, for the trainers to make.
  Named named{};  ///< A case for each of these runs first, or in spite of the limit on time.
  /// Whether a failure is one that the user knows of, and so will not fail the check.
  std::function<bool(const Finding&, const Occurrence&)> is_known{};
  bool maps_findings = false;  ///< Find out where each fault ends, for a known-findings file.
};

using Reduction = std::pair<NamedType, Op>;

/// The part of a scope that a target supports at one world size, as far as is known.
class SupportedCases {
 public:
  SupportedCases(const Scope& scope, const Capabilities& capabilities, int world);

  /// The target answered that it does not support the call's collective, type and operator.
  void decline(const Call& call);
  bool offers(const Call& call) const;
  bool trains(DType dtype) const;

  /// Whether every communicator of the group has a size that the scope asks for.
  bool offers(Group group) const;
  /// The simplest first: f32 before other types, and sum before other operators. A collective that
  /// does not reduce has each type once.
  const std::vector<Reduction>& choices(Collective collective) const {
    return choices_.at(collective);
  }
  std::vector<NamedType> types() const;
  /// Those with any choices.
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

/// The scope's types under all of the target's names for them, the simplest first.
std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities);

}  // namespace lockstep
