#include "properties/judges/support_log.hpp"

#include <fmt/core.h>

namespace lockstep {

std::optional<std::pair<Case, Symptom>> SupportLog::note(const Case& tried,
                                                         const Verdict& verdict) {
  const auto said_so = [](const Symptom& symptom) {
    return symptom.cause == Cause::declined_but_supported;
  };
  if (verdict.needs_restart()) return std::nullopt;
  const bool reported = std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), said_so);
  for (std::size_t index = 0; index < tried.calls.size(); ++index) {
    Call call = tried.calls[index];
    call.repeat = 1;
    call.graph = false;
    const bool declined = verdict.declined.contains(index);
    // Half of the ranks make a world of another size, for which the answer may differ. And an empty
    // call may return before it looks at its type.
    if (call.group == Group::halves || call.count > max_count_ || (call.count == 0 && !declined))
      continue;
    const Op op = effective_op(call.collective, call.op);
    const Answer& first =
        answers_
            .try_emplace({call.collective, call.type, op, tried.ranks, tried.nodes},
                         Answer{call, declined})
            .first->second;
    if (first.declined == declined || reported) continue;
    Case both = tried;
    both.calls.insert(both.calls.begin(), first.call);
    return std::pair{both, Symptom{.cause = Cause::declined_but_supported,
                                   .message = fmt::format("call {}, the target {}", index + 2,
                                                          describe_changed_answer(call, declined)),
                                   .moment = {index + 1, 0}}};
  }
  return std::nullopt;
}

}  // namespace lockstep
