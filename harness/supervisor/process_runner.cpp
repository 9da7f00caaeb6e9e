#include "harness/supervisor/process_runner.hpp"

#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"
#include "harness/control/cores.hpp"
#include "harness/control/heartbeat_period.hpp"
#include "harness/supervisor/outer_launcher.hpp"

namespace lockstep {
namespace {

/// Estimates the time to move the buffers of all ranks, at a rate that any machine exceeds.
double seconds_to_move(std::size_t bytes, int ranks) {
  constexpr double min_bytes_per_second = 100e6;
  return static_cast<double>(bytes) * ranks / min_bytes_per_second;
}

/// Reads what one rank sent from Open MPI's monitoring file. Each line has a kind, the sender, the
/// receiver, bytes and messages. Kind E is for the user's messages, and I for the library's own.
std::optional<Traffic> read_monitoring(const std::string& path, int ranks) {
  std::ifstream file(path);
  if (!file) return std::nullopt;
  Traffic sent(static_cast<std::size_t>(ranks));
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string kind;
    std::string unit;
    std::size_t from = 0;
    std::size_t to = 0;
    Flow flow;
    fields >> kind >> from >> to >> flow.bytes >> unit >> flow.messages;
    if (fields && (kind == "E" || kind == "I") && to != from && to < sent.size()) sent[to] += flow;
  }
  return sent;
}

}  // namespace

ProcessRunner::ProcessRunner(Target target, LaunchOptions options)
    : target_(std::move(target)), options_(std::move(options)) {
  if (target_.traits().runs_in_python) python_ = std::make_unique<PythonServer>(target_, options_);
  describe();
  // Only loading a plug-in shows what it holds, and that decides which backend it needs.
  if (target_.kind != Target::Kind::plugin) return;
  const bool has_suffix = target_.backend != Backend::processes;
  if (description_.schedule) {
    target_.kind = description_.schedule->is_kernel ? Target::Kind::kernel : Target::Kind::schedule;
    if (!has_suffix) target_.backend = Backend::threads;
  } else if (capabilities().on_gpu && !has_suffix) {
    target_.backend = Backend::cuda;
    describe();
  }
}

void ProcessRunner::describe() {
  Assignment assigned = assignment(1);
  assigned.role = Assignment::Role::describe;
  // This machine may be a login node, which lacks the GPUs, drivers and libraries of the others.
  assigned.launched = is_launched();
  if (assigned.launched) leave_ranks_to_first_copy();
  Launch launch(assigned, options_);
  const Stopwatch watch;
  for (bool described = false; !described;) {
    launch.poll(0.02, [&](int, const std::optional<Message>& message) {
      if (const auto* description = message ? std::get_if<Description>(&*message) : nullptr) {
        description_ = *description;
        described = true;
      } else if (!described && !(message && std::holds_alternative<Heartbeat>(*message))) {
        throw UsageError(fmt::format("'{}' ends its process while it loads\n{}", target_.spelling,
                                     launch.recent_output()));
      }
    });
    const double limit =
        target_.traits().load_timeout_factor * options_.launch_timeout + options_.timeout;
    if (watch.seconds() > limit) {
      throw UsageError(fmt::format("'{}' has not loaded after {:g} s; --launch-timeout allows more",
                                   target_.spelling, limit));
    }
  }
  description_.capabilities.limits.add(options_.limits);
  std::optional<Lossy>& lossy = description_.capabilities.lossy;
  if (options_.lossy) lossy = options_.lossy;
  if (lossy && options_.roundings > 0) lossy->roundings = options_.roundings;
  if (capabilities().on_gpu && capabilities().limits.alignment > CallLimits::max_device_alignment) {
    throw UsageError(fmt::format("--align: buffers on a GPU can be aligned to at most {} bytes",
                                 CallLimits::max_device_alignment));
  }
}

ProcessRunner::~ProcessRunner() {
  try {
    shut_down_workers();
  } catch (const std::exception&) {
    // The user has interrupted, so the workers are killed without a clean shutdown.
    launch_.reset();
  }
}

/// CUDA kernels that wait for each other on one GPU must be in one kernel launch, so their ranks
/// must share a process.
bool ProcessRunner::is_cooperative(int ranks) const {
  return target_.kind == Target::Kind::kernel && target_.traits().runs_on_gpus &&
         ranks > description_.gpus.count;
}

Assignment ProcessRunner::assignment(int ranks) const {
  std::vector<Setting> mca = options_.mca;
  for (const auto& [name, value] : target_.settings) {
    if (name.starts_with(mca_variable_prefix))
      mca.emplace_back(name.substr(mca_variable_prefix.size()), value);
  }
  return {.target = target_,
          .ranks = ranks,
          .function = options_.function,
          .timed = options_.timed,
          .pinned = options_.pinned && ranks <= usable_cores() && !is_launched(),
          .mca = mca,
          .timeout = options_.timeout,
          .one_process =
              target_.traits().start == BackendTraits::Start::threads || is_cooperative(ranks),
          .python_server = python_ ? python_->address() : ""};
}

bool ProcessRunner::monitors() const {
  return target_.uses_mpi() && options_.control_address.empty() &&
         library().starts_with("Open MPI");
}

std::size_t ProcessRunner::free_memory() const {
  if (target_.traits().runs_on_gpus)
    return gpus().bytes / 10 * 9 * static_cast<std::size_t>(gpus().count);
  std::size_t available = SIZE_MAX;
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    if (word == "MemAvailable:" && memory >> available) available <<= 10;
  }
  std::size_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(available, limit)
                                                             : available;
}

void ProcessRunner::shut_down_workers() {
  const auto launch = std::move(launch_);
  if (launch) launch->quit(0.5);
}

void ProcessRunner::discard() {
  const Stopwatch watch;
  launch_.reset();
  start_up_seconds_ += watch.seconds();
}

/// No shutdown on a real GPU has ever been seen, so nothing is known of what is normal in one.
bool ProcessRunner::watches_shutdown() const {
  return target_.is_black_box() && !target_.traits().runs_on_gpus && !python_;
}

std::optional<Stop> ProcessRunner::watch_shutdown(const RunOptions& options) {
  const Stopwatch watch;
  const double earlier = start_up_seconds_;
  // MPI_Finalize does not poll in a way that Lockstep can see, and may wait for a launcher.
  std::optional<Stop> stop =
      supervise(Quit{true}, is_launched() ? options_.timeout : 0.5, options).stop;
  if (stop) stop->in_shutdown = true;
  // The launcher gets a moment to end by itself, and to remove its files.
  if (launch_) std::exchange(launch_, nullptr)->quit(0.5);
  start_up_seconds_ = earlier + watch.seconds();
  return stop;
}

std::string ProcessRunner::start_up_output(int ranks, const Nodes& nodes) {
  prepare(ranks, nodes);
  const auto launch = std::move(launch_);
  launch->quit(options_.timeout);
  return launch->first_output();
}

void ProcessRunner::prepare(int ranks, const Nodes& nodes, bool monitored, Assignment::Role role) {
  if (launch_ && launch_->ranks() == ranks && nodes_ == nodes && role_ == role && !monitored)
    return;
  const Stopwatch watch;
  shut_down_workers();
  Assignment assigned = assignment(ranks);
  assigned.role = role_ = role;
  assigned.nodes = nodes_ = nodes;
  assigned.launched = is_launched() && role == Assignment::Role::run;
  launch_ = std::make_unique<Launch>(assigned, options_, monitored);
  if (assigned.launched) spreads_[ranks] = launch_->spread();
  started_ = role != Assignment::Role::run;
  start_up_seconds_ += watch.seconds();
}

Outcome ProcessRunner::run(const Case& tried, const RunOptions& options) {
  prepare(tried.ranks, tried.nodes, tried.monitored);
  Outcome outcome = supervise(RunCase{tried, options.capture},
                              seconds_to_move(tried.bytes(), tried.ranks), options);
  if (tried.shuts_down && launch_) outcome.stop = watch_shutdown(options);
  if (tried.monitored && launch_) {
    // Open MPI writes its totals when it shuts down. These workers have run only this case, so the
    // totals are the case's.
    const Stopwatch watch;
    auto launch = std::move(launch_);
    launch->quit(10);
    for (int rank = 0; rank < tried.ranks; ++rank) {
      outcome.ranks[static_cast<std::size_t>(rank)]->sent =
          read_monitoring(fmt::format("{}/traffic.{}.prof", launch->folder(), rank), tried.ranks);
    }
    launch.reset();
    start_up_seconds_ += watch.seconds();
  }
  return outcome;
}

Outcome ProcessRunner::train(int ranks, const TrainingRun& run, const StepListener& listener,
                             const RunOptions& options) {
  prepare(ranks, options.nodes);
  StepCollector steps(ranks, listener);
  return supervise(
      run, seconds_to_move(run.job.weights.size() * sizeof(double), ranks), options,
      [&](int rank, Message report) { steps.add(rank, std::get<StepReport>(std::move(report))); });
}

Outcome ProcessRunner::time(const Message& request, int ranks, std::size_t bytes,
                            double expected_seconds, std::vector<Timing>& by_rank) {
  prepare(ranks);
  by_rank.assign(static_cast<std::size_t>(ranks), {});
  const double allowance = 4 * (seconds_to_move(bytes, ranks) + expected_seconds);
  return supervise(request, allowance, {}, [&](int rank, Message report) {
    by_rank.at(static_cast<std::size_t>(rank)) = std::get<Timing>(std::move(report));
  });
}

ProofAnswer ProcessRunner::prove(const ProofOrder& request) {
  prepare(1, {}, false, Assignment::Role::prove);
  // The prover reports no progress within one shape, and a shape takes longer in a larger world.
  const double world = request.shapes.at(0).world;
  const double allowance = 10 + world * world * 3e-5;
  ProofAnswer answer;
  const Outcome outcome = supervise(request, allowance, {}, [&](int, Message report) {
    answer = std::get<ProofAnswer>(std::move(report));
  });
  answer.stop = outcome.stop;
  return answer;
}

/// Returns the extra seconds allowed for a worker's first call. That call may initialise a whole
/// library, so it gets as long as a launch does. Once a first call has been timed in this world, or
/// one has hung for that whole time, a few times the longest one seen is enough.
double ProcessRunner::first_call_allowance(int ranks) const {
  const auto known = longest_first_calls_.find(ranks);
  if (known != longest_first_calls_.end())
    return std::min(4 * known->second, options_.launch_timeout);
  if (!waited_out_first_call_) return options_.launch_timeout;
  double longest = 0;
  for (const auto& [world, seconds] : longest_first_calls_) longest = std::max(longest, seconds);
  return std::min(4 * longest, options_.launch_timeout);
}

HangLimits ProcessRunner::hang_limits_for(int ranks, const RunOptions& options,
                                          double allowance) const {
  HangLimits limits{options_.timeout, 1};
  const bool is_steady = target_.traits().allows_short_timeout && gpus().count == 0 && !is_spread();
  if (options.short_timeout && is_steady)
    limits = {std::min(options_.timeout, std::max(0.3, 4 * longest_pause_)), 0.06};
  // A stalled transfer proves a deadlock only on this machine's shared memory. A user's launcher
  // may have put a network between the ranks.
  if (is_launched()) limits.deadlock_seconds = limits.quiet_seconds;
  if (options_.timed) allowance += timed_heartbeat_delay_seconds;
  limits.quiet_seconds += allowance;
  limits.deadlock_seconds += allowance;
  if (!started_) limits.start_up_seconds = first_call_allowance(ranks);
  return limits;
}

Outcome ProcessRunner::supervise(const Message& request, double allowance,
                                 const RunOptions& options, const ReportListener& listener) {
  // The launch is owned here, so that an exception ends the workers instead of leaving them in the
  // middle of a case.
  auto launch = std::move(launch_);
  const int ranks = launch->ranks();

  Watchdog watchdog(ranks, hang_limits_for(ranks, options, allowance));
  Outcome outcome;
  outcome.ranks.resize(static_cast<std::size_t>(ranks));
  std::map<int, std::string> gathering;
  int unfinished = ranks;
  const auto handle = [&](int rank, std::optional<Message> message) {
    const bool has_quit =
        std::holds_alternative<Quit>(request) && outcome.ranks[static_cast<std::size_t>(rank)];
    if (outcome.stop || has_quit) return;
    if (!message) {
      outcome.stop = {.kind = Stop::Kind::vanished,
                      .rank = rank,
                      .detail = "was the first to die, with no report: killed, or ended by _exit" +
                                std::string(is_spread() ? ", or its link was cut" : "")};
    } else if (auto* observation = std::get_if<Observation>(&*message)) {
      // A simulated rank that has given up never joins the others, so they need not be awaited.
      if (capabilities().simulated &&
          std::ranges::any_of(observation->symptoms, &Symptom::needs_restart))
        outcome.stop = {.kind = Stop::Kind::hang};
      outcome.ranks[static_cast<std::size_t>(rank)] = std::move(*observation);
      watchdog.finished(rank);
      --unfinished;
    } else if (const auto* heartbeat = std::get_if<Heartbeat>(&*message)) {
      watchdog.record_heartbeat(rank, *heartbeat);
    } else if (const auto* crash = std::get_if<Crash>(&*message)) {
      outcome.stop = stop_of(rank, *crash);
    } else if (const auto* stop = std::get_if<Stop>(&*message)) {
      outcome.stop = *stop;
    } else if (auto* part = std::get_if<Gather>(&*message)) {
      gathering[rank] = std::move(part->bytes);
      if (std::ssize(gathering) < ranks) return;
      Gather all;
      for (const auto& [from, theirs] : std::exchange(gathering, {})) all.bytes += theirs;
      launch->send_to_all(all);
    } else if (listener) {
      watchdog.progressed();
      listener(rank, *std::move(message));
    }
  };

  const Stopwatch watch;
  launch->forget_output();
  launch->send_to_all(request);
  double first_call_seconds = 0;
  for (double last_poll = watch.seconds(); unfinished > 0 && !outcome.stop;) {
    const bool starting = watchdog.is_starting();
    launch->poll(options_.timed ? 0.2 : 0.02, handle);
    const double now = watch.seconds();
    if (starting) first_call_seconds = now;
    if (unfinished > 0 && !outcome.stop) outcome.stop = watchdog.advance(now - last_poll);
    last_poll = now;
  }
  outcome.seconds = watch.seconds();

  start_up_seconds_ += first_call_seconds;
  const auto has_started = [](const auto& rank) { return rank && rank->started; };
  if (!started_ &&
      (outcome.stop ? !watchdog.is_starting()
                    : std::all_of(outcome.ranks.begin(), outcome.ranks.end(), has_started))) {
    started_ = true;
    longest_first_calls_[ranks] = std::max(longest_first_calls_[ranks], first_call_seconds);
  }
  const double whole_wait = options_.launch_timeout * (python_ ? start_up_share_if_asleep : 1);
  if (outcome.stop && outcome.stop->in_start_up && outcome.stop->waited_seconds >= whole_wait)
    waited_out_first_call_ = true;

  if (!outcome.stop) {
    longest_pause_ = std::max(longest_pause_, watchdog.longest_pause() - allowance);
    launch_ = std::move(launch);
  } else if (is_spread() && outcome.stop->kind == Stop::Kind::hang) {
    outcome.stop->maybe_network = true;
  } else if (outcome.stop->kind != Stop::Kind::hang &&
             outcome.stop->kind != Stop::Kind::own_memory) {
    outcome.stop->output = launch->recent_output();
  }
  launch.reset();
  start_up_seconds_ += watch.seconds() - outcome.seconds;
  return outcome;
}

}  // namespace lockstep
