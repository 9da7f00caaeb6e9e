#include "properties/scope.hpp"

namespace lockstep {

std::vector<NamedType> types_in(const Scope& scope, const Capabilities& capabilities) {
  using enum DType;
  std::vector<NamedType> types;
  for (const DType dtype : {f32, i32, f64, i64, u32, u64, i16, u16, i8, u8, f16, bf16}) {
    if (!contains(scope.dtypes, dtype)) continue;
    types.push_back({dtype});
    for (const NamedType& type : capabilities.types) {
      if (type.dtype == dtype && !type.name.empty()) types.push_back(type);
    }
  }
  return types;
}

Menu::Menu(const Scope& scope, const Capabilities& capabilities, int world)
    : scope_(&scope), capabilities_(&capabilities), world_(world) {
  if (world < capabilities.least_world || world > capabilities.most_world) return;
  for (const Collective collective : every<Collective>()) {
    if (contains(scope.collectives, collective) && contains(capabilities.collectives, collective)) {
      collectives_.push_back(collective);
    }
  }
  for (const Op op : every<Op>()) {
    if (!contains(scope.ops, op) || !contains(capabilities.ops, op)) continue;
    for (const NamedType& type : types()) reductions_.emplace_back(type, op);
  }
}

std::vector<NamedType> Menu::types() const {
  std::vector<NamedType> all = types_in(*scope_, *capabilities_);
  std::erase_if(all, [&](const NamedType& type) { return !contains(capabilities_->types, type); });
  return all;
}

void Menu::decline(const Call& call) { std::erase(reductions_, Reduction{call.type, call.op}); }

bool Menu::offers(Group group) const {
  if (group == Group::world) return true;
  if (!capabilities_->splits) return false;
  return group != Group::halves ||
         (contains(scope_->worlds, world_ / 2) && contains(scope_->worlds, (world_ + 1) / 2));
}

bool Menu::offers(const Call& call) const {
  return contains(collectives_, call.collective) && offers(call.group) &&
         call.count <= capabilities_->most_count &&
         (reduces(call.collective) ? contains(reductions_, Reduction{call.type, call.op})
                                   : contains(capabilities_->types, call.type));
}

bool Menu::trains(DType dtype) const {
  return scope_->training && is_float(dtype) &&
         contains(reductions_, Reduction{{dtype}, Op::sum}) &&
         capabilities_->supports(Collective::all_reduce, {compute_dtype_for(dtype)}, Op::sum,
                                 world_);
}

}  // namespace lockstep
