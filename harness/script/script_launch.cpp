#include "harness/script/script_launch.hpp"

#include <filesystem>
#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/stopwatch.hpp"
#include "harness/targets/python.hpp"
#include "properties/scripts/calls.hpp"

namespace lockstep::script {
namespace {

/// How long a rank that waits for another may see no progress, unless --timeout says otherwise.
constexpr double usual_timeout = 15;
/// How long to go on watching once the outcome is certain, so that all ranks get to their calls.
constexpr double settling_seconds = 1.5;

bool any_in(const Ranks& records, Record::State state) {
  return std::ranges::find(records, state, &Record::state) != records.end();
}

}  // namespace

ScriptLaunch::ScriptLaunch(const Job& job, const LaunchOptions& options, Progress progress)
    : ranks_(job.ranks),
      options_(options),
      progress_(std::move(progress)),
      // The weights of each step are kept there, which may be too much for /dev/shm.
      keeper_(std::filesystem::absolute(std::filesystem::temp_directory_path()), options.verbose) {
  const nlohmann::json settings{
      {"folder", keeper_.folder()},
      {"ranks", job.ranks},
      {"steps", job.steps ? nlohmann::json(*job.steps) : nlohmann::json()},
      {"seed", job.seed}};
  LaunchPlan plan{.command = python_command(options.python, "script.main"),
                  .copies = job.ranks,
                  .environment = options.environment,
                  // Lightning would take Slurm's ranks for its own.
                  .hides_allocation = true};
  plan.command.push_back(job.script);
  plan.command.insert(plan.command.end(), job.arguments.begin(), job.arguments.end());
  plan.environment.emplace_back("LOCKSTEP_SCRIPT", settings.dump());
  plan.environment.emplace_back("PYTHONUNBUFFERED", "1");
  keeper_.start(plan);
}

ScriptLaunch::~ScriptLaunch() {
  // A run that was broken off must stop saving before its checkpoints are put back.
  for (const std::string& path : running_) std::ofstream(path + ".end").close();
  if (!running_.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  put_checkpoints_back();
}

/// Each folder saved-* holds a link to a file that `torch.save` wrote, or to a folder that was made
/// for one, and a copy of the file that was there before.
void ScriptLaunch::put_checkpoints_back() const {
  namespace fs = std::filesystem;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(keeper_.folder(), error)) {
    if (!entry.path().filename().string().starts_with("saved-")) continue;
    const fs::path path = fs::read_symlink(entry.path() / "path", error);
    const fs::path old = entry.path() / "old";
    if (!error && fs::exists(old, error)) {
      fs::copy_file(old, path, fs::copy_options::overwrite_existing, error);
      if (!error) fs::last_write_time(path, fs::last_write_time(old, error), error);
    } else if (!error) {
      fs::remove_all(path, error);
    }
    fs::remove_all(entry.path(), error);
  }
}

bool ScriptLaunch::look(Readers& readers, Ranks& records) {
  std::vector<pollfd> sources{{keeper_.lifeline(), POLLIN, 0}, {keeper_.output(), POLLIN, 0}};
  poll_interruptibly(sources, 0.02);
  keeper_.read_output();
  if (sources[0].revents != 0) {
    const std::string report = keeper_.read_report();
    const std::vector<std::string> lines = split(keeper_.recent_output(), '\n');
    // Every rank prints the same reason.
    throw EnvironmentError(lines.empty() || lines.back().empty() ? "Python " + report
                                                                 : lines.back());
  }
  bool progressed = false;
  for (std::size_t i = 0; i < readers.size(); ++i)
    progressed = readers[i].read_into(records[i]) || progressed;
  progress_(records[0]);
  return progressed;
}

void ScriptLaunch::ask(Readers& readers, Ranks& records, const char* extension, double seconds,
                       const std::function<bool(std::size_t)>& is_answered) {
  for (const RecordReader& reader : readers) write_file(reader.path() + extension, "");
  const Stopwatch watch;
  for (std::size_t i = 0; i < readers.size(); ++i) {
    while (!readers[i].has_ended() && !is_answered(i) && watch.seconds() < seconds)
      look(readers, records);
  }
}

double ScriptLaunch::patience(const Ranks& records) const {
  if (any_in(records, Record::State::starting)) return options_.launch_timeout;
  const Standstill standstill = classify_standstill(records, pair_calls(records));
  if (standstill == Standstill::for_ever || standstill == Standstill::cut_off)
    return settling_seconds;
  if (options_.timeout_given) return options_.timeout;
  // One rank may prepare the data for minutes, while the others wait for it.
  const bool has_begun = !records[0].steps.empty();
  return has_begun && standstill == Standstill::may_end ? usual_timeout : options_.launch_timeout;
}

RanksRun ScriptLaunch::watch(Readers& readers,
                             const std::function<bool(const Ranks&)>& has_seen_enough) {
  using State = Record::State;
  RanksRun run{Ranks(readers.size())};
  Ranks& records = run.ranks;
  for (const RecordReader& reader : readers) running_.push_back(reader.path());
  Stopwatch quiet;
  std::optional<Stopwatch> since_failure;
  std::optional<double> limit;
  while ((any_in(records, State::starting) || any_in(records, State::running)) &&
         !has_seen_enough(records)) {
    if (look(readers, records)) {
      quiet = {};
      limit.reset();
    }
    if (!since_failure && any_in(records, State::failed)) since_failure.emplace();
    if (since_failure) {
      if (since_failure->seconds() > settling_seconds) break;
      continue;
    }
    if (quiet.seconds() < std::min(0.5, options_.timeout)) continue;
    if (!limit) limit = patience(records);
    if (quiet.seconds() < *limit) continue;
    if (any_in(records, State::starting)) {
      throw EnvironmentError(fmt::format(
          "Python has not imported PyTorch after {:g} s; --launch-timeout allows more", *limit));
    }
    if (classify_standstill(records, pair_calls(records)) != Standstill::cut_off) {
      run.stalled_seconds = limit;
      ask(readers, records, ".where", 2,
          [&](std::size_t i) { return records[i].stack.has_value(); });
    }
    break;
  }
  std::ranges::for_each(readers, &RecordReader::expect_end);
  ask(readers, records, ".end", options_.launch_timeout, [](std::size_t) { return false; });
  running_.clear();
  put_checkpoints_back();
  return run;
}

RanksRun ScriptLaunch::run_ranks() {
  Readers readers;
  for (int rank = 0; rank < ranks_; ++rank)
    readers.emplace_back(fmt::format("{}/rank-{}", keeper_.folder(), rank));
  RanksRun run = watch(readers, [](const Ranks&) { return false; });
  // A process that dies without a traceback has often printed why, as argparse does.
  for (Record& record : run.ranks) {
    if (record.state != Record::State::failed || record.failure.starts_with("Traceback")) continue;
    if (const std::string output = keeper_.recent_output(); !output.empty())
      record.failure += "; the last that the ranks printed:\n" + output;
  }
  return run;
}

Record ScriptLaunch::run_one_process(const Order& order, const Ranks& ranks) {
  Readers readers{RecordReader(fmt::format("{}/one-{}", keeper_.folder(), orders_++))};
  const nlohmann::json json{{"feed", name_of(order.feed)},
                            {"steps", order.steps},
                            {"sources", order.sources},
                            {"merged", order.merged},
                            {"gradient_scale", order.gradient_scale}};
  write_file(readers[0].path() + ".order", json.dump());
  bool is_checked = false;
  const auto is_useless = [&](const Ranks& one) {
    if (one[0].steps.size() < 3 || std::exchange(is_checked, true)) return false;
    return !is_of_use(ranks, {order, one[0]});
  };
  return std::move(watch(readers, is_useless).ranks[0]);
}

}  // namespace lockstep::script
