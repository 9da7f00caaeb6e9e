#include "simulator/memory/agent.hpp"

#include <algorithm>

namespace lockstep::sim {

void Past::join(const Past& other) {
  ordered.join(other.ordered);
  chained.join(other.chained);
}

void Past::add(Entry entry) {
  ordered.add(entry);
  chained.add(entry);
}

void Knowledge::join_all(const Knowledge& other) {
  join(other);
  out_of_scope.join(other.out_of_scope);
  for (std::size_t scope = 0; scope < scope_count; ++scope) {
    released[scope].join(other.released[scope]);
    offered[scope].join(other.offered[scope]);
  }
}

MessagePointer Agent::message_for(const Ordering& ordering, std::uint32_t time) {
  const bool has_fenced = std::ranges::any_of(released, [](const View& view) { return !!view; });
  const bool is_bare = !ordering.strong || (!ordering.releases && !has_fenced);
  if (is_bare && bare_message && bare_message->chained.is(chained)) return bare_message;
  const boost::intrusive_ptr message(new Message);
  message->chained = chained;
  if (is_bare) return bare_message = message;

  const Stamp self{operation, first_thread, time};
  for (std::size_t index = 0; index < scope_count; ++index) {
    const auto scope = static_cast<Scope>(index);
    if (released[index] && (!ordering.releases || scope > ordering.scope)) {
      message->offers.push_back({scope, self, released[index]});
    }
  }
  if (ordering.releases) {
    message->offers.push_back({ordering.scope, self, ordered});
    message->offers.back().view.add(entry_at(time));
  }
  return message;
}

void Agent::fence(const Ordering& ordering, std::uint32_t time,
                  std::array<View*, scope_count> fenced, FenceLog& log) {
  const auto widest = static_cast<std::size_t>(ordering.scope);
  if (ordering.acquires) {
    for (std::size_t scope = 0; scope <= widest; ++scope)
      ordered.join(std::exchange(offered[scope], {}));
  }
  if (!ordering.releases) return;
  ordered.add(entry_at(time));
  if (ordering.sequential) {
    for (std::size_t scope = 0; scope <= widest; ++scope) ordered.join(*fenced[scope]);
    if (ordering.scope >= Scope::gpu) ordered = log.append(ordered);
    for (std::size_t scope = 0; scope <= widest; ++scope) *fenced[scope] = ordered;
  }
  std::fill_n(released.begin(), widest, View{});
  released[widest] = ordered;
}

}  // namespace lockstep::sim
