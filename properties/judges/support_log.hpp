#pragma once

#include <map>

#include "properties/judges/judge.hpp"
#include "properties/observe/changed_answer.hpp"

namespace lockstep {

/// A target must give the same answer every time on whether it supports a collective, type,
/// operator and world. Each rank checks that within a case, and this checks it between cases.
class SupportLog {
 public:
  explicit SupportLog(const Capabilities& capabilities) : max_count_(capabilities.max_count) {}

  /// Notes what the target did and what it declined. If that goes against an earlier answer,
  /// returns the symptom, and a case that shows both answers: the earlier call, and then this case.
  std::optional<std::pair<Case, Symptom>> note(const Case& tried, const Verdict& verdict);

 private:
  struct Answer {
    Call call;
    bool declined;
  };

  std::size_t max_count_;
  std::map<std::tuple<Collective, NamedType, Op, int, Nodes>, Answer> answers_;
};

}  // namespace lockstep
