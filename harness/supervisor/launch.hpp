#pragma once

#include <functional>

#include "harness/control/channel.hpp"
#include "harness/control/sockets.hpp"
#include "harness/supervisor/keeper.hpp"

namespace lockstep {

/// The ranks did not start. Unlike a backend that the machine lacks, that is never an allowed skip.
class LaunchError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

/// One set of running workers, with a control socket to each rank. Destroying it ends the workers
/// and every process that they have started.
class Launch {
 public:
  /// Receives a rank's message, or nothing when that rank's socket has closed.
  using Handler = std::function<void(int rank, std::optional<Message>)>;

  /// Returns once every rank has connected. Throws LaunchError if they do not.
  Launch(Assignment assignment, const LaunchOptions& options, bool monitored = false);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  int ranks() const { return static_cast<int>(channels_.size()); }
  const std::string& folder() const { return keeper_.folder(); }
  Spread spread() const { return spread_of(locations_); }

  void send_to_all(const Message& message);
  /// Waits up to `seconds` for a message, and passes all that have arrived to `handler`. A Refusal
  /// is thrown as a UsageError or an EnvironmentError.
  void poll(double seconds, const Handler& handler);
  /// Asks the workers to shut down cleanly. Returns false if they have not done so within
  /// `seconds`.
  bool quit(double seconds);

  /// Returns the last few lines that the workers have printed since `forget_output`.
  std::string recent_output() { return keeper_.recent_output(); }
  std::string first_output() {
    keeper_.recent_output();  // This waits for what is still on its way.
    return keeper_.first_output();
  }
  void forget_output() { keeper_.forget_output(); }

 private:
  void await_ranks(const Listener& listener, const std::string& token, const std::string& program,
                   double seconds);

  bool verbose_;
  std::vector<RankLocation> locations_;
  Keeper keeper_;
  // This is declared after the keeper, so that the channels are closed first.
  std::vector<std::optional<Channel>> channels_;
};

}  // namespace lockstep
