// What an agent knows as it makes an access, what it learns from it, and what it passes on.

#include <algorithm>

#include "simulator/memory/accessor.hpp"

namespace lockstep::sim {

Cover Accessor::cover_of(const Stamp& stamp) const {
  return {Entry::of_stream(operations_[stamp.operation].stream, stamp.operation),
          Entry::of_block(stamp), Entry::of_agent(agent_of(stamp))};
}

Accessor::Standing Accessor::standing_of(const Stamp& stamp) {
  if (operations_.is_forgotten(stamp.operation)) return {true, true, true, true};
  if (is_mine(stamp)) return {true, true, false};
  const Stamp agent = agent_of(stamp);
  for (const Remembered& remembered : standings_) {
    if (remembered.stamp == agent) return remembered.standing;
  }
  const Operation& operation = operations_[stamp.operation];
  const Cover cover = cover_of(stamp);
  Standing standing;
  standing.is_ordered =
      (operation.has_finished || !ordering_.non_coherent) && agent_.ordered.covers(cover);
  // Only a strong load, which may learn from it, needs to know this of an access that is ordered.
  standing.is_chained = (standing.is_ordered && !ordering_.strong) || agent_.chained.covers(cover);
  standing.is_settled =
      operation.has_finished &&
      (operation.gpu == gpu_ || !model_.drops(Assumption::finished_kernels_are_visible));
  // A flag that the kernel raised itself proves nothing: in another run it may still be running.
  standing.is_awaited = standing.is_settled && standing.is_chained &&
                        (standing.is_ordered || !operation.program ||
                         agent_.chained.covers({cover.stream, cover.stream, cover.stream}));
  standings_[standings_made_++ % standings_.size()] = {agent, standing};
  return standing;
}

/// Whoever has seen a write, or comes after a load that saw it, can never again see what it
/// covered.
Accessor::Standing Accessor::standing_of_write(const Write& write) {
  Standing standing = standing_of(write);
  if (!standing.is_ordered) {
    standing.is_ordered = write.is_public || (write.first_seen.operation != 0 &&
                                              standing_of(write.first_seen).is_ordered);
  }
  return standing;
}

bool Accessor::was_offered(const Stamp& stamp) const {
  const Cover cover = cover_of(stamp);
  return std::ranges::any_of(agent_.offered, [&](const View& view) { return view.covers(cover); });
}

void Accessor::learn_from(const Write& write) {
  const std::pair lesson(agent_of(write), write.message.get());
  if (!learns_ || std::exchange(learnt_, lesson) == lesson) return;
  // An atomic passes on the messages before it, even those that its own thread never learnt.
  const Standing standing = write.is_atomic ? Standing{} : standing_of(write);
  // An old message names work that has finished since. Passed on, that would pile up call by call.
  const auto join = [&](View& view, const View& news) {
    view.join(news);
    entries_joined_ += view.size();
    if (operations_[write.operation].has_finished) view.trim(operations_);
  };
  if (!standing.is_chained) {
    join(agent_.chained, write.message->chained);
    agent_.chained.add(Entry::of_agent(lesson.first));
  }
  if (standing.is_ordered || write.message->offers.empty()) return;
  const Scope needed = operations_.distance(write, access_);
  if (!write.is_strong || static_cast<Scope>(write.scope) < needed) return;
  for (const auto& [scope, origin, view] : write.message->offers) {
    const Scope distance = operations_.distance(origin, access_);
    if (scope < distance) continue;
    const bool acquires = ordering_.acquires && ordering_.scope >= distance;
    join(ordering_.scope < needed ? agent_.out_of_scope
         : acquires               ? agent_.ordered
                                  : agent_.offered[static_cast<std::size_t>(distance)],
         view);
  }
}

/// A release lives on through the atomics that follow it, and through its own thread's stores.
MessagePointer Accessor::message_after(const Write* previous) {
  if (!message_) message_ = agent_.message_for(ordering_, access_.time);
  const bool continues =
      previous && (is_update_ || (is_mine(*previous) && !previous->message->offers.empty()));
  if (!continues) return message_;
  if (previous->time == access_.time && is_mine(*previous)) return previous->message;
  const bool keeps_offers = operations_.are_mutually_strong(*previous, access_);
  std::pair from(agent_of(*previous), previous->message);
  if (continued_from_ == from) return continued_message_;

  const boost::intrusive_ptr message(new Message(*message_));
  message->chained.join(previous->message->chained);
  message->chained.add(Entry::of_agent(from.first));
  for (const Message::Offer& offer : previous->message->offers) {
    if (!keeps_offers) break;
    // Offers that reach the same threads become one, or a counter would collect thousands.
    const auto alike = std::ranges::find_if(message->offers, [&](const Message::Offer& other) {
      return other.scope == offer.scope &&
             operations_.distance(other.origin, offer.origin) <= std::min(offer.scope, Scope::gpu);
    });
    if (alike == message->offers.end()) {
      message->offers.push_back(offer);
    } else {
      alike->view.join(offer.view);
    }
  }
  entries_joined_ += message->chained.size() * (1 + message->offers.size());
  continued_from_ = std::move(from);
  return continued_message_ = message;
}

}  // namespace lockstep::sim
