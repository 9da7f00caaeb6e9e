#include "simulator/server/rounds.hpp"

#include <algorithm>

#include "simulator/server/deadlock.hpp"

namespace lockstep::sim {
namespace {

using namespace std::chrono_literals;

/// The machine runs this much at a time, which takes some milliseconds.
constexpr std::uint64_t slice_work = 1 << 18;
/// A meeting waits no longer than this for work that runs for ever, such as a persistent kernel.
constexpr int max_draining_slices = 1 << 10;

/// A rank that polls, or that has a free thread, may yet end a standstill. It gets this long.
constexpr auto patience = 2s;
constexpr int patience_rounds = 100;

constexpr auto progress_interval = 200ms;

const Meet* meet_of(const Rank& rank) {
  for (const Rank::Blocked& blocked : rank.blocked) {
    if (const auto* meet = std::get_if<Meet>(&blocked.request)) return meet;
  }
  return nullptr;
}

bool is_poll(const Blocking& request) {
  const auto* wait = std::get_if<Wait>(&request);
  return wait != nullptr && wait->until != Wait::Until::finished;
}

Incident refusal_for(const std::exception& error) {
  const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return {.kind = Incident::Kind::refusal,
          .message = is_memory ? "the simulator has run out of memory; try smaller buffers or grids"
                               : error.what()};
}

}  // namespace

Rounds::Rounds(int gpus, std::span<Rank> ranks)
    : executor_(gpus, static_cast<int>(ranks.size())), ranks_(ranks) {}

void Rounds::take(HostId host, Request request) {
  Rank& from = rank(host);
  from.presence.renew();
  if (const auto* hello = std::get_if<Hello>(&request.body)) return executor_.admit(*hello);
  if (auto* order = std::get_if<Order>(&request.body)) {
    if (std::holds_alternative<Resume>(*order)) --from.host_functions;
    if (!stopped_by_) from.orders.push_back(std::move(*order));
    return;
  }
  if (stopped_by_) return from.send(Answer{request.number, *stopped_by_});
  if (auto* blocking = std::get_if<Blocking>(&request.body))
    return from.blocked.push_back({request.number, std::move(*blocking)});
  Answer answer{request.number};
  try {
    std::visit([&](const auto& question) { answer.result = executor_.answer(host, question); },
               std::get<Question>(request.body));
  } catch (const std::exception& error) {
    answer.result = Setback{refusal_for(error), false};
  }
  from.send(answer);
  from.presence.renew();
  show_progress();
}

Rounds::Rest Rounds::play() {
  if (stopped_by_) return {};
  if (const Rest rest = time_until_still()) return rest;
  try {
    return play_round();
  } catch (const std::exception& error) {
    stop(refusal_for(error));
    return {};
  }
}

Rounds::Rest Rounds::time_until_still() {
  Rest rest;
  // Every rank is looked at, so that their graces run together.
  for (Rank& one : ranks_) {
    if (one.has_gone() || one.is_blocked()) continue;
    if (one.hello && one.presence.is_away(one.hello->process, *one.channel,
                                          executor_.has_pinned_memory(one.hello->host)))
      continue;
    rest = std::clamp(one.presence.grace(), 1ms, rest.value_or(1s));
  }
  return rest;
}

Rounds::Rest Rounds::play_round() {
  apply_orders();
  if (answer_what_is_ready()) return 0ms;
  const auto purpose = meeting();
  if (purpose && (purpose == Meet::Purpose::gather || !executor_.has_work() ||
                  ++draining_slices_ > max_draining_slices)) {
    end_meeting(*purpose);
    return 0ms;
  }
  return run_slice();
}

Report Rounds::take_report() {
  return stopped_by_ ? stopped_by_->report : executor_.machine().take_report();
}

void Rounds::apply_orders() {
  for (HostId host = 0; host < std::ssize(ranks_); ++host) {
    for (Order& order : std::exchange(rank(host).orders, {})) {
      std::visit([&](auto& one) { executor_.apply(host, one); }, order);
      standstill_.reset();
    }
  }
}

bool Rounds::answer_blocked(const std::function<std::optional<Result>(HostId, Blocking&)>& decide) {
  std::size_t answered = 0;
  for (HostId host = 0; host < std::ssize(ranks_); ++host) {
    answered += std::erase_if(rank(host).blocked, [&](Rank::Blocked& blocked) {
      std::optional<Result> result = decide(host, blocked.request);
      if (!result) return false;
      rank(host).send(Answer{blocked.number, std::move(*result)});
      rank(host).presence.renew();
      return true;
    });
  }
  return answered > 0;
}

bool Rounds::answer_what_is_ready() {
  return answer_blocked([&](HostId host, Blocking& request) -> std::optional<Result> {
    if (const auto* read = std::get_if<ReadEvent>(&request)) return executor_.answer(host, *read);
    if (const auto* locate = std::get_if<Locate>(&request)) return executor_.answer(host, *locate);
    const auto* wait = std::get_if<Wait>(&request);
    if (wait == nullptr) return {};
    if (!executor_.first_unfinished(wait->tickets)) return executor_.answer(host, *wait);
    if (wait->until == Wait::Until::now) return Outcome{};
    return {};
  });
}

bool Rounds::answer_polls() {
  return answer_blocked([](HostId /*host*/, Blocking& request) {
    return is_poll(request) ? std::optional<Result>(Outcome{}) : std::nullopt;
  });
}

std::optional<Meet::Purpose> Rounds::meeting() const {
  const Meet* first = meet_of(ranks_.front());
  for (const Rank& one : ranks_) {
    const Meet* meet = meet_of(one);
    if (meet == nullptr || meet->purpose != first->purpose) return {};
  }
  return first->purpose;
}

void Rounds::end_meeting(Meet::Purpose purpose) {
  Outcome outcome;
  for (const Rank& one : ranks_) outcome.bytes += meet_of(one)->bytes;
  if (purpose != Meet::Purpose::gather) {
    executor_.observe_finished_streams();
    outcome.finished = !executor_.has_work();
  }
  Machine& machine = executor_.machine();
  machine.meet();
  if (purpose == Meet::Purpose::restart) machine.restart(meet_of(ranks_.front())->conditions);
  if (purpose == Meet::Purpose::finish) outcome.report = machine.take_report();
  answer_blocked([&](HostId /*host*/, Blocking& request) {
    return std::holds_alternative<Meet>(request) ? std::optional<Result>(outcome) : std::nullopt;
  });
  draining_slices_ = 0;
  standstill_.reset();
}

Rounds::Rest Rounds::run_slice() {
  if (!executor_.has_work()) return when_stuck();
  std::vector<Ticket> awaited;
  for (const Rank& one : ranks_) {
    for (const Rank::Blocked& blocked : one.blocked) {
      if (const auto* wait = std::get_if<Wait>(&blocked.request))
        awaited.push_back(*executor_.first_unfinished(wait->tickets));
    }
  }
  const std::uint64_t began = executor_.machine().nanoseconds();
  const Machine::Halt halt = executor_.run(std::move(awaited), slice_work);
  if (halt == Machine::Halt::failed) {
    stop(*executor_.machine().failure());
    return {};
  }
  for (const Ticket pause : executor_.take_pauses()) {
    Rank& owner = rank(owner_of(pause.stream));
    ++owner.host_functions;
    owner.send(PauseBegun{pause});
    owner.presence.renew();
  }
  if (halt != Machine::Halt::stuck || executor_.machine().nanoseconds() != began) {
    standstill_.reset();
    show_progress();
    for (Rank& one : ranks_) one.presence.note_progress();
  }
  if (answer_what_is_ready()) return 0ms;
  if (halt == Machine::Halt::stuck) return when_stuck();
  if (halt == Machine::Halt::spent) answer_polls();
  return 0ms;
}

Rounds::Rest Rounds::when_stuck() {
  const bool all_blocked = std::ranges::all_of(
      ranks_, [](const Rank& one) { return one.has_gone() || one.is_blocked(); });
  if (!all_blocked) {
    draining_slices_ = 0;
    if (answer_polls()) return 0ms;
    // No message tells us when a rank writes to pinned memory that a kernel is watching.
    for (HostId host = 0; host < std::ssize(ranks_); ++host) {
      if (executor_.has_pinned_memory(host) && executor_.has_work()) return 1ms;
    }
    return {};
  }
  if (const auto purpose = meeting()) {
    end_meeting(*purpose);
    return 0ms;
  }
  const bool in_doubt = std::ranges::any_of(ranks_, [](const Rank& one) {
    return std::ranges::any_of(one.blocked, is_poll, &Rank::Blocked::request) ||
           one.has_free_thread();
  });
  if (!standstill_) standstill_.emplace();
  if (in_doubt &&
      (++standstill_->rounds < patience_rounds || Clock::now() - standstill_->since < patience)) {
    answer_polls();
    return 1ms;
  }
  // A thread that has just ended may have sent something since the sockets were read.
  if (!std::exchange(standstill_->is_final, true)) return 0ms;
  std::optional<Incident> on_gpus;
  if (executor_.has_work()) on_gpus = executor_.machine().describe_deadlock();
  stop(deadlock_of(ranks_, std::move(on_gpus), in_doubt ? patience : 0s));
  return {};
}

void Rounds::show_progress() {
  if (Clock::now() - progress_shown_ < progress_interval) return;
  progress_shown_ = Clock::now();
  for (Rank& one : ranks_) {
    if (!one.blocked.empty()) one.send(StillBusy{});
  }
}

void Rounds::stop(Incident incident) {
  stopped_by_ = {std::move(incident), true, executor_.machine().take_report()};
  answer_blocked([&](HostId /*host*/, Blocking& /*request*/) { return *stopped_by_; });
}

}  // namespace lockstep::sim
