#include "trainers/job/settings.hpp"

namespace lockstep {

const Spellings& spellings(Strategy) {
  static const Spellings known{"strategy", {"ddp", "zero1", "zero2", "fsdp"}, {{"zero3", "fsdp"}}};
  return known;
}

const Spellings& spellings(Weighting) {
  static const Spellings known{"weighting", {"size", "plain"}};
  return known;
}

}  // namespace lockstep
