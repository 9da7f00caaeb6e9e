#include "harness/supervisor/watchdog.hpp"

namespace lockstep {
namespace {

/// A longer gap between two calls of `advance` means that the supervisor itself was not running.
constexpr double longest_tick = 0.25;
constexpr double stale_heartbeat = 0.1;
/// A call whose transfers still move is slow rather than stuck, and gets this many timeouts.
constexpr double busy_timeouts = 3;

}  // namespace

void Watchdog::progressed() {
  if (!starting_) longest_pause_ = std::max(longest_pause_, now_ - progress_at_);
  progress_at_ = transfer_at_ = unblocked_at_ = now_;
}

void Watchdog::note_start() {
  const auto started = [](const Rank& rank) {
    return rank.finished || (rank.last && rank.last->started);
  };
  if (!starting_ || !std::all_of(ranks_.begin(), ranks_.end(), started)) return;
  progressed();
  starting_ = false;
}

void Watchdog::finished(int rank) {
  ranks_[static_cast<std::size_t>(rank)].finished = true;
  progressed();
  note_start();
}

void Watchdog::record_heartbeat(int rank, const Heartbeat& heartbeat) {
  Rank& known = ranks_[static_cast<std::size_t>(rank)];
  const Heartbeat& last = known.last.value_or(heartbeat);
  if (heartbeat.progress != last.progress || heartbeat.grace < last.grace) progressed();
  if (heartbeat.transfers != last.transfers) transfer_at_ = unblocked_at_ = now_;
  if (!heartbeat.blocked || heartbeat.polls == last.polls) unblocked_at_ = now_;
  if (!heartbeat.asleep) awake_at_ = now_;
  known.last = heartbeat;
  known.heard_at = now_;
  note_start();
}

std::optional<Stop> Watchdog::advance(double seconds) {
  now_ += std::min(seconds, longest_tick);
  double grace = starting_ ? *limits_.start_up_seconds : 0;
  const bool all_asleep = std::ranges::all_of(
      ranks_, [](const Rank& rank) { return rank.finished || (rank.last && rank.last->asleep); });
  if (all_asleep && now_ - awake_at_ > limits_.quiet_seconds + grace * start_up_share_if_asleep)
    grace = 0;
  for (const Rank& rank : ranks_) {
    if (!rank.finished && rank.last) grace = std::max(grace, rank.last->grace);
    if (!rank.finished && (!rank.last || now_ - rank.heard_at > stale_heartbeat))
      unblocked_at_ = now_;
  }
  const double quiet = now_ - progress_at_;
  if (now_ - unblocked_at_ < limits_.deadlock_seconds &&
      now_ - transfer_at_ < limits_.quiet_seconds + grace &&
      quiet < busy_timeouts * limits_.quiet_seconds + grace) {
    return std::nullopt;
  }

  using State = Stop::Rank::State;
  Stop stop{.kind = Stop::Kind::hang, .waited_seconds = quiet};
  stop.in_start_up = starting_ && *limits_.start_up_seconds > 1;
  const bool moving =
      now_ - transfer_at_ < stale_heartbeat && now_ - unblocked_at_ < stale_heartbeat;
  for (const Rank& rank : ranks_) {
    const Heartbeat last = rank.last.value_or(Heartbeat{});
    const bool silent =
        now_ - rank.heard_at > std::max(stale_heartbeat, std::min(quiet * 0.8, 1.0));
    stop.ranks.push_back({rank.finished             ? State::finished
                          : silent                  ? State::silent
                          : last.blocked && !moving ? State::blocked
                                                    : State::busy,
                          last.activity});
    if (!rank.finished) stop.moment = std::max(stop.moment, last.moment);
  }
  return stop;
}

}  // namespace lockstep
