#include "properties/cases/scope.hpp"

#include <algorithm>

namespace lockstep {
namespace {

Reduction reduction_of(const Call& call) {
  return {call.type, effective_op(call.collective, call.op)};
}

}  // namespace

std::vector<Op> default_ops() {
  std::vector<Op> ops = every<Op>();
  std::erase(ops, Op::mulsum);
  return ops;
}

std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities) {
  std::vector<DType> simplest_first = every<DType>();
  std::ranges::sort(simplest_first, {}, [](DType dtype) { return info_of(dtype).order; });
  std::vector<NamedType> types;
  for (const DType dtype : simplest_first) {
    if (!contains(scope.dtypes, dtype)) continue;
    types.push_back({dtype});
    for (const NamedType& type : capabilities.types) {
      if (type.dtype == dtype && !type.name.empty()) types.push_back(type);
    }
  }
  types.insert(types.end(), scope.mpi_types.begin(), scope.mpi_types.end());
  return types;
}

SupportedCases::SupportedCases(const Scope& scope, const Capabilities& capabilities, int world)
    : scope_(&scope), capabilities_(&capabilities), world_(world) {
  const bool fits = capabilities.has_world(world);
  const std::vector<NamedType> all_types = types();
  for (const Collective collective : every<Collective>()) {
    std::vector<Reduction>& choices = choices_[collective];
    if (!fits || !contains(capabilities.collectives, collective)) continue;
    for (const Op op : reduces(collective) ? every<Op>() : std::vector{Op::sum}) {
      if (reduces(collective) && !contains(scope.ops, op)) continue;
      for (const NamedType& type : all_types) {
        if (capabilities.takes(collective, type, op))
          (scope.only_warns(type, op) ? lenient_choices_ : choices).emplace_back(type, op);
      }
    }
    if (contains(scope.collectives, collective) && !choices.empty())
      collectives_.push_back(collective);
  }
}

std::vector<NamedType> SupportedCases::types() const {
  std::vector<NamedType> all = types_in(*scope_, *capabilities_);
  std::erase_if(all, [&](const NamedType& type) {
    return find_mpi_type(type) != nullptr ? !capabilities_->mpi_interface
                                          : !contains(capabilities_->types, type);
  });
  return all;
}

SupportedCases SupportedCases::in_world(int world) const {
  SupportedCases moved = *this;
  moved.world_ = world;
  return moved;
}

void SupportedCases::decline(const Call& call) {
  std::vector<Reduction>& choices = choices_[call.collective];
  std::erase(choices, reduction_of(call));
  std::erase(lenient_choices_, reduction_of(call));
  if (choices.empty()) std::erase(collectives_, call.collective);
}

bool SupportedCases::offers(Group group) const {
  if (group == Group::world) return true;
  if (!capabilities_->splits || (group == Group::reversed && !capabilities_->reorders))
    return false;
  // Other communicators would lie over the nodes in ways that the user has not named.
  const auto is_equal = [](const Nodes& nodes) {
    return std::ranges::min(nodes.sizes) == std::ranges::max(nodes.sizes);
  };
  if (group == Group::halves && !scope_->nodes.empty()) return false;
  if (group == Group::reversed && !std::ranges::all_of(scope_->nodes, is_equal)) return false;
  return group != Group::halves ||
         (contains(scope_->worlds, world_ / 2) && contains(scope_->worlds, (world_ + 1) / 2));
}

bool SupportedCases::offers(const Call& call) const {
  return contains(collectives_, call.collective) && offers(call.group) &&
         call.count <= capabilities_->max_count &&
         (contains(choices(call.collective), reduction_of(call)) ||
          (call.collective == Collective::all_reduce &&
           contains(lenient_choices_, reduction_of(call))));
}

bool SupportedCases::trains(DType dtype) const {
  const Op op = capabilities_->gradient_hook ? Op::avg : Op::sum;
  return scope_->training && is_training_type(dtype) &&
         contains(choices(Collective::all_reduce), Reduction{{dtype}, op}) &&
         contains(capabilities_->types, NamedType{compute_dtype_for(dtype)});
}

}  // namespace lockstep
