#include "harness/worker/rank_server.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "collectives/support/leading_number.hpp"
#include "collectives/support/shared_library.hpp"
#include "harness/control/cores.hpp"
#include "harness/control/heartbeat_period.hpp"
#include "harness/targets/launchers.hpp"
#include "harness/worker/crash_handler.hpp"
#include "harness/worker/preload.hpp"
#include "properties/selftest/trainer_faults.hpp"

namespace lockstep {
namespace {

[[noreturn]] void wait_to_be_killed() {
  for (;;) ::pause();
}

Assignment read_assignment() {
  const char* text = std::getenv(Assignment::variable);
  if (text == nullptr)
    throw UsageError(
        "this program is started by lockstep, whose launcher must pass on the environment");
  Assignment assignment = decode_assignment(text);
  for (const auto& [name, value] : assignment.environment) ::setenv(name.c_str(), value.c_str(), 1);
  return assignment;
}

int own_rank(const Assignment& assignment) {
  if (assignment.launched) {
    for (const LauncherVariables& launcher : known_launchers()) {
      if (const char* number = std::getenv(launcher.rank.c_str())) return leading_number(number);
    }
  } else if (const char* number = std::getenv(Assignment::rank_variable)) {
    return leading_number(number);
  }
  throw EnvironmentError("the launcher does not say the rank, as mpirun and srun do");
}

}  // namespace

int worker_main(void (*work)(const Assignment&)) {
  // Freed memory stays mapped, because page faults would otherwise take most of a check's time.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // Planted delays are microseconds long, and the default timer slack would add 50 microseconds to
  // each.
  ::prctl(PR_SET_TIMERSLACK, 1000);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    const Assignment assignment = read_assignment();
    preload_for(assignment.target);
    work(assignment);
    expect_exit();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lockstep-worker: %s\n", error.what());
    return 3;
  }
}

void serve_ranks(const Assignment& assignment,
                 const std::function<void(RankServer&, int rank, Activity&)>& work) {
  const auto serve = [&](int rank) {
    // This is never freed, because the server uses it until the process ends.
    auto* activity = new Activity;
    RankServer& server = RankServer::start(assignment, rank, assignment.ranks, *activity);
    server.run_reporting_errors([&] { work(server, rank, *activity); });
  };
  if (!assignment.one_process || assignment.ranks == 1) return serve(own_rank(assignment));
  std::vector<std::jthread> ranks;
  ranks.reserve(static_cast<std::size_t>(assignment.ranks));
  for (int rank = 0; rank < assignment.ranks; ++rank) ranks.emplace_back(serve, rank);
}

RankServer::RankServer(const Assignment& assignment, int rank, Activity& activity)
    : rank_(rank),
      timed_(assignment.timed),
      core_(assignment.pinned ? std::optional(rank) : std::nullopt),
      activity_(activity),
      channel_(assignment.address, assignment.token),
      observer_(replica_factory(assignment.target.mistake)) {
  observer_.set_side_channel([this](std::string mine) { return gather(std::move(mine)); });
}

RankServer& RankServer::start(const Assignment& assignment, int rank, int world,
                              Activity& activity) {
  auto* server = new RankServer(assignment, rank, activity);
  std::thread([server] { server->send_heartbeats(); }).detach();
  report_deaths_to(*server);
  server->send(Hello{rank, world, assignment.launched ? own_location() : RankLocation{}});
  // This runs on every rank, since a launcher or another machine may lack what this one has.
  if (assignment.target.is_black_box()) server->run_reporting_errors(preloaded_libraries);
  return *server;
}

void RankServer::send_heartbeats() {
  for (;;) {
    pollfd socket{channel_.descriptor(), POLLRDHUP, 0};
    const std::uint64_t request = requests_;
    if (::poll(&socket, 1, timed_ ? timed_heartbeat_milliseconds : heartbeat_milliseconds) > 0)
      ::_exit(0);
    if (!busy_ || (timed_ && request != requests_)) continue;
    send(Heartbeat{observer_.progress(), activity_.transfers(), activity_.polls(),
                   activity_.blocked(), activity_.describe(), observer_.moment(), activity_.grace(),
                   observer_.started(), activity_.asleep()});
  }
}

void RankServer::send(const Message& message) {
  const std::string bytes = encode(message);
  const std::scoped_lock lock(sending_);
  if (!channel_.send(std::string_view(bytes))) ::_exit(0);
}

void RankServer::run_reporting_errors(const std::function<void()>& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    send(Refusal{true, error.what()});
  } catch (const EnvironmentError& error) {
    send(Refusal{false, error.what()});
  } catch (const std::bad_alloc&) {
    send(Refusal{false, "rank " + std::to_string(rank_) + " ran out of memory"});
  } catch (const std::exception& error) {
    report_stop(Stop::Kind::crash, std::string("threw an exception: ") + error.what(),
                without_numbers(error.what()));
  }
  wait_to_be_killed();
}

void RankServer::serve_requests(const std::function<Observation(const Message&)>& carry_out) {
  while (const auto request = channel_.receive()) {
    if (const auto* quit = std::get_if<Quit>(&*request)) {
      busy_ = quit->watched;
      return;
    }
    ++requests_;
    busy_ = true;
    Observation seen = carry_out(*request);
    busy_ = false;
    seen.started = observer_.started();
    send(std::move(seen));
  }
}

void RankServer::serve(const RankResources& resources) {
  serve_requests([&](const Message& request) {
    Communicator& communicator = resources.target();
    if (const auto* timed = std::get_if<TimedCall>(&request)) {
      const Pinned pinned(core_);
      Timing timing;
      TimingAids aids = resources.timing_aids;
      if (!aids.barrier) aids.barrier = [this] { meet(); };
      Observation seen = time_call(*timed, observer_, communicator, aids, timing);
      send(std::move(timing));
      return seen;
    }
    if (const auto* probe = std::get_if<LinkProbe>(&request)) {
      // The link is set up before pinning, because it may start threads that would inherit the one
      // core.
      Transport* link = resources.link();
      const Pinned pinned(core_);
      send(Timing{time_link(*probe, link, communicator.memory())});
      return Observation{};
    }
    if (const auto* run = std::get_if<RunCase>(&request)) {
      // In a strict case, malloc fills fresh and freed memory with garbage, so that reading it
      // shows.
      ::mallopt(M_PERTURB, run->tried.strict ? 0x84 : 0);
      return observer_.observe(run->tried, communicator, run->capture);
    }
    return observer_.train(std::get<TrainingRun>(request), communicator, *resources.device(),
                           [&](StepReport report) { send(std::move(report)); });
  });
}

void RankServer::serve(const Provable& source) {
  // Freed memory is kept, because the next proof needs about as much as the last one freed.
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
  serve_requests([&](const Message& request) {
    send(carry_out(std::get<ProofOrder>(request), source,
                   [&](std::size_t shape) { observer_.begin_part(shape); }));
    return Observation{};
  });
}

std::string RankServer::gather(std::string mine) {
  const Activity::Inside inside(activity_, "the bootstrap all-gather");
  send(Gather{std::move(mine)});
  const auto reply = channel_.receive();
  if (!reply) ::_exit(0);
  return std::get<Gather>(*reply).bytes;
}

/// The supervisor's answers arrive tens of microseconds apart. So the ranks leave at a time that
/// they all work out from it. Between machines, whose clocks differ, that only delays them a
/// little.
void RankServer::meet() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds margin(300);
  const Clock::rep now = Clock::now().time_since_epoch().count();
  const std::string all = gather({reinterpret_cast<const char*>(&now), sizeof now});
  std::vector<Clock::rep> arrivals(all.size() / sizeof now);
  std::memcpy(arrivals.data(), all.data(), all.size());
  const Clock::time_point last(Clock::duration(std::ranges::max(arrivals)));
  const Clock::time_point start = std::min(last, Clock::now()) + margin;
  // Sleeping or yielding could make this rank milliseconds late.
  while (Clock::now() < start) continue;
}

void RankServer::report_stop(Stop::Kind kind, const std::string& detail,
                             const std::string& error_kind) {
  report_stop({.kind = kind, .detail = printable(detail), .error_kind = printable(error_kind)});
}

void RankServer::report_stop(Stop stop) {
  stop.rank = rank_;
  stop.moment = observer_.moment();
  send(std::move(stop));
  wait_to_be_killed();
}

void RankServer::report_crash(Crash& crash) {
  crash.moment = observer_.moment();
  if (const auto hit = observer_.locate(reinterpret_cast<const void*>(crash.address))) {
    crash.in_guard = true;
    crash.hit = *hit;
  }
  if (const char* call = activity_.call())
    std::strncpy(crash.call.data(), call, crash.call.size() - 1);
  channel_.send_crash(crash);
  wait_to_be_killed();
}

}  // namespace lockstep
