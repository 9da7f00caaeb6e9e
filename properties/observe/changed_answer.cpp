#include "properties/observe/changed_answer.hpp"

#include <fmt/core.h>

namespace lockstep {

std::string describe_changed_answer(const Call& call, bool declined_now) {
  const std::string what = fmt::format("{} of {}{}", name_of(call.collective), describe(call.type),
                                       reduces(call.collective) ? " " + name_of(call.op) : "");
  return declined_now ? "declined " + what + " as unsupported, though it has done such a call"
                      : "did " + what + ", though it has declined such a call as unsupported";
}

}  // namespace lockstep
