#pragma once

#include <functional>

#include "harness/control/channel.hpp"
#include "harness/control/sockets.hpp"
#include "harness/supervisor/launch_plan.hpp"

namespace lockstep {

/// One set of running workers, with a control socket to each rank. Destroying it ends the workers
/// and every process that they have started.
class Launch {
 public:
  /// Receives a rank's message, or nothing when that rank's socket has closed.
  using Handler = std::function<void(int rank, std::optional<Message>)>;

  /// Returns once every rank has connected. Throws EnvironmentError if they do not.
  Launch(Assignment assignment, const LaunchOptions& options, bool monitored = false);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  int ranks() const { return static_cast<int>(channels_.size()); }
  const std::string& folder() const { return keeper_.folder; }
  Spread spread() const { return spread_of(locations_); }

  void send_to_all(const Message& message);
  /// Waits up to `seconds` for a message, and passes all that have arrived to `handler`. A Refusal
  /// is thrown as a UsageError or an EnvironmentError.
  void poll(double seconds, const Handler& handler);
  /// Asks the workers to shut down cleanly. Returns false if they have not done so within
  /// `seconds`.
  bool quit(double seconds);

  /// Returns the last few lines that the workers have printed since `forget_output`, or with
  /// `first` the first few. It waits briefly for output that is still on its way.
  std::string recent_output(bool first = false);
  void forget_output() { output_.clear(); }

 private:
  /// The keeper process, which cleans up the launch when its lifeline socket is closed.
  struct Keeper {
    Keeper() = default;
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
    ~Keeper();
    void start(const LaunchPlan& plan);

    std::string folder;
    int pid = 0;
    Descriptor lifeline;
    Descriptor output;
  };

  void await_ranks(const Listener& listener, const std::string& token, const std::string& program,
                   double seconds);
  void read_output();

  bool verbose_;
  std::string output_;
  std::vector<RankLocation> locations_;
  Keeper keeper_;
  // This is declared after the keeper, so that the channels are closed first.
  std::vector<std::optional<Channel>> channels_;
};

}  // namespace lockstep
