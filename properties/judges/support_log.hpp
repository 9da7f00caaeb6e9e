#pragma once

#include <map>

#include "properties/judges/judge.hpp"
#include "properties/observe/changed_answer.hpp"

namespace lockstep {

/// "Unsupported" is a fixed fact about a collective, type, operator and world. Each rank holds a
/// target to that within a case, and this holds it to that from case to case.
class SupportLog {
 public:
  explicit SupportLog(const Capabilities& capabilities) : most_count_(capabilities.most_count) {}

  /// Notes what the target did and what it declined. If that goes against an earlier answer,
  /// returns the symptom, and a case that shows both answers: the earlier call, and then this case.
  std::optional<std::pair<Case, Symptom>> note(const Case& tried, const Verdict& verdict);

 private:
  struct Answer {
    Call call;
    bool declined;
  };

  std::size_t most_count_;
  std::map<std::tuple<Collective, NamedType, Op, int>, Answer> answers_;
};

}  // namespace lockstep
