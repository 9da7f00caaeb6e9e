#pragma once

#include <set>

#include <nlohmann/json.hpp>

#include "collectives/core/activity.hpp"
#include "collectives/support/files.hpp"

namespace lockstep {

/// A worker's connection to its Python rank, which the Python server forks for it and kills when
/// the connection closes. Each message is a line of JSON. lockstep_torch/targets/rank.py is the
/// other end.
class PythonProcess {
 public:
  /// The rank gets this process's standard output, and the `files`.
  PythonProcess(const std::string& server_address, const std::vector<int>& files,
                Activity& activity);

  /// Sends the request, and waits for the reply. While that takes long, the activity says which
  /// line the rank is at. The reply's `kind` is "died" if the rank has ended.
  nlohmann::json ask(const nlohmann::json& request);
  /// Returns the line that the rank is at, or an empty string if it does not answer promptly.
  std::string position();

 private:
  /// Lines of JSON that arrive on a socket.
  struct Lines {
    Descriptor socket;
    std::string arrived{};

    /// Returns nothing if no whole line has come within that time.
    std::optional<nlohmann::json> next(int milliseconds);
  };

  /// Asks the rank's watcher, and returns its answer if that comes within the time.
  std::optional<nlohmann::json> look(int milliseconds);

  Lines rank_;
  Lines watcher_;
  std::size_t unanswered_looks_ = 0;
  Activity& activity_;
  std::set<std::string> positions_;  ///< The activity points into these.
};

}  // namespace lockstep
