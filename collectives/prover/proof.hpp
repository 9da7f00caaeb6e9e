#pragma once

#include <set>
#include <string>
#include <vector>

#include "collectives/causes/cause.hpp"
#include "collectives/schedules/schedule.hpp"

namespace lockstep {

/// What a proof has to show. Each obligation assumes that those before it hold.
enum class Obligation : std::uint8_t {
  bounds,
  matching,
  progress,
  races,
  provenance,
  identity,
  traffic
};
const Spellings& spellings(Obligation);

struct Flaw {
  Obligation obligation = Obligation::bounds;
  Cause cause{};
  std::string message{};
  std::vector<std::string> notes{};
  bool warning = false;  ///< The schedule is correct, but only under some conditions.
};

/// The verdict on one shape, for every input and every interleaving.
struct Proof {
  enum class Status { done, unsupported, too_large };

  Status status = Status::done;
  std::set<Obligation> examined{};  ///< An obligation holds if it was examined and has no flaw.
  std::vector<Flaw> flaws{};
  std::vector<Claim> sent{};  ///< What each rank sends.
  std::uint64_t steps = 0;    ///< The number of exchanges in the longest chain.

  bool holds(Obligation obligation) const;
  bool has_violation() const;
};

/// A step of one rank.
struct Site {
  static constexpr int nowhere = -1;

  int rank = nowhere;
  std::uint32_t step = 0;
};

/// Describes a step in words, such as "ring.cpp:17 (rank 2, step 5)".
using SiteNamer = std::function<std::string(Site)>;

}  // namespace lockstep
