#pragma once

#include <functional>

#include "harness/control/channel.hpp"
#include "harness/control/sockets.hpp"
#include "harness/supervisor/launch_plan.hpp"

namespace lockstep {

/// One set of workers, each rank on a control socket of its own. Destroying it ends them all, with
/// whatever they started.
class Launch {
 public:
  /// Gets a rank's message, or nothing when its socket has closed.
  using Handler = std::function<void(int rank, std::optional<Message>)>;

  /// Returns once every rank has connected. Throws EnvironmentError if they do not.
  Launch(Assignment assignment, const LaunchOptions& options, bool monitored = false);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  int ranks() const { return static_cast<int>(channels_.size()); }
  const std::string& folder() const { return keeper_.folder; }
  Spread spread() const { return spread_of(locations_); }

  void send_to_all(const Message& message);
  /// Waits up to `seconds` for news, and hands over all that has arrived. A Refusal is thrown.
  void poll(double seconds, const Handler& handler);
  /// Asks the workers to end in good order. False if they have not within so many seconds.
  bool quit(double seconds);

  /// The last or first lines that were printed since `forget_output`, once those on their way are
  /// in.
  std::string recent_output(bool first = false);
  void forget_output() { output_.clear(); }

 private:
  /// The keeper process. Closing its lifeline makes it clear up.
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
  std::vector<std::optional<Channel>> channels_;  // After the keeper, so that they close first.
};

}  // namespace lockstep
