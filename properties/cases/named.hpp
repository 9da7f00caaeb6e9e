#pragma once

#include <set>

#include "properties/cases/case.hpp"

// A run may pass only if it has judged everything that the user named.
namespace lockstep {

/// A default, or "all", names nothing: it means whatever the target has.
struct Named {
  std::vector<int> worlds{};
  std::vector<DType> dtypes{};
  std::vector<Op> ops{};
  /// The others count as judged only within one of these, if there are any.
  std::vector<Collective> collectives{};
};

/// The kinds of call that were judged with data in them.
class Judged {
 public:
  void add(const Call& call, int world);
  /// Each as a few words, such as "type bf16".
  std::vector<std::string> missing(const Named& named) const;
  /// Whether judging this case would leave less missing.
  bool needs(const Case& tried, const Named& named) const;

 private:
  struct Kind {
    Collective collective;
    int world;
    DType dtype;
    Op op;

    auto operator<=>(const Kind&) const = default;
  };

  std::set<Kind> kinds_;
};

}  // namespace lockstep
