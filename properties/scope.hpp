#pragma once

#include "properties/case.hpp"

namespace lockstep {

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
  bool stop_at_first = false;          ///< End with the first finding.
  std::string traffic_limit{};
  std::string mistake{};  ///< A planted one, for the trainers to make.
};

using Reduction = std::pair<NamedType, Op>;

/// The part of a scope that a target supports at one world size, as far as is known.
class Menu {
 public:
  Menu(const Scope& scope, const Capabilities& capabilities, int world);

  /// The target answered that it does not support the call's type with its operator.
  void decline(const Call& call);
  bool offers(const Call& call) const;
  bool trains(DType dtype) const;

  /// Whether every communicator of the group has a size that the scope asks for.
  bool offers(Group group) const;
  /// The simplest first: f32 before other types, and sum before other operators.
  const std::vector<Reduction>& reductions() const { return reductions_; }
  std::vector<NamedType> types() const;
  const std::vector<Collective>& collectives() const { return collectives_; }

  const Scope& scope() const { return *scope_; }
  const Capabilities& capabilities() const { return *capabilities_; }
  int world() const { return world_; }

 private:
  const Scope* scope_;
  const Capabilities* capabilities_;
  int world_;
  std::vector<Collective> collectives_;
  std::vector<Reduction> reductions_;
};

/// The scope's types under all of the target's names for them, the simplest first.
std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities);

}  // namespace lockstep
