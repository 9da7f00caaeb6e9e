#pragma once

#include <span>

#include "simulator/memory/view.hpp"

namespace lockstep::sim {

/// The accesses that come before some point in a run.
struct Past {
  /// Those that PTX orders before it.
  View ordered;
  /// Those from which any chain of flags, barriers and streams leads to it, fenced or not.
  View chained;

  void join(const Past& other);
  void add(Entry entry);
};

/// A past, with the first halves of synchronisations that are still open. Both are by scope.
struct Knowledge : Past {
  /// What fences have released. A strong store passes it on.
  std::array<View, scope_count> released;
  /// What strong loads were offered. A fence of that scope acquires it.
  std::array<View, scope_count> offered;
  /// What strong loads would have been offered with a wider scope. It only explains races.
  View out_of_scope;

  void join_all(const Knowledge& other);
};

/// What a write tells a strong load that sees it.
struct Message : Counted<Message> {
  struct Offer {
    Scope scope;
    Stamp origin;
    View view;
  };

  View chained;
  boost::container::small_vector<Offer, 1> offers;
};
using MessagePointer = boost::intrusive_ptr<const Message>;

/// Something whose accesses are in order among themselves: a warp, a copy, or a single lane when
/// warps are not taken to stay converged.
struct Agent : Knowledge {
  OperationId operation = 0;
  std::uint32_t first_thread = 0;
  MessagePointer bare_message;  ///< Kept for as long as `chained` stays the same.

  Entry entry_at(std::uint32_t time) const {
    return Entry::of_agent({operation, first_thread, time});
  }
  /// Returns the message for a write that it makes now.
  MessagePointer message_for(const Ordering& ordering, std::uint32_t time);
  /// `fenced` is what the sequential fences have known so far, in the agent's block, its cluster,
  /// its GPU and the whole system.
  void fence(const Ordering& ordering, std::uint32_t time, std::array<View*, scope_count> fenced,
             FenceLog& log);
};

}  // namespace lockstep::sim
