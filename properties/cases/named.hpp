#pragma once

#include <set>

#include "properties/cases/case.hpp"

// A run may pass only if it has judged everything that the user named.
namespace lockstep {

/// What the user asked for by name. A default, or "all", leaves a list empty, because it means
/// whatever the target supports.
struct NamedByUser {
  std::vector<int> worlds{};
  std::vector<DType> dtypes{};
  std::vector<Op> ops{};
  /// If any collectives are named, a world, a type or an operator counts as judged only in a call
  /// of one of them.
  std::vector<Collective> collectives{};
  bool lossy = false;  ///< The user or the target has declared compression.
  std::vector<NamedType> mpi_types{};
};

/// Records the kinds of call that have been judged. Calls that move no data do not count.
class JudgedCalls {
 public:
  void add(const Call& call, int world);
  /// Lists what was named but has not been judged, in phrases such as "type bf16".
  std::vector<std::string> missing(const NamedByUser& named) const;
  /// Whether judging this case would shorten the list that `missing` returns.
  bool needs(const Case& tried, const NamedByUser& named) const;

 private:
  struct Kind {
    Collective collective;
    int world;
    NamedType type;
    Op op;
    bool lossy;

    auto operator<=>(const Kind&) const = default;
  };

  std::set<Kind> kinds_;
};

}  // namespace lockstep
