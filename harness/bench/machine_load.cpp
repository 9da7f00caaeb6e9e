#include "harness/bench/machine_load.hpp"

#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>
#include <thread>

#include "collectives/support/names.hpp"
#include "harness/control/cores.hpp"

namespace lockstep {
namespace {

constexpr std::chrono::milliseconds load_sample_time(50);
constexpr double seconds_between_load_samples = 1;
/// The machine is busy if others use both this many cores and this share of all of them.
constexpr double min_busy_cores = 0.4;
constexpr double min_busy_share = 0.05;

/// Returns the time for which this process's processors have worked since the machine started.
double seconds_worked() {
  const std::vector<std::size_t> own = own_processors();
  std::ifstream counters("/proc/stat");
  double ticks = 0;
  std::string line;
  std::getline(counters, line);  // The first line sums all processors.
  while (std::getline(counters, line) && line.starts_with("cpu")) {
    std::istringstream fields(line.substr(3));
    std::size_t processor = 0;
    std::array<double, 3> user_nice_and_system{};
    fields >> processor;
    for (double& count : user_nice_and_system) {
      if (fields >> count && contains(own, processor)) ticks += count;
    }
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

void MachineLoad::sample() {
  if (watched_seconds_ > 0 && since_sample_.seconds() < seconds_between_load_samples) return;
  const double before = seconds_worked();
  since_sample_.lap();
  std::this_thread::sleep_for(load_sample_time);
  busy_seconds_ += seconds_worked() - before;
  watched_seconds_ += since_sample_.lap();
}

std::optional<double> MachineLoad::busy_cores() const {
  const double cores = watched_seconds_ > 0 ? busy_seconds_ / watched_seconds_ : 0;
  const double share = cores / static_cast<double>(own_processors().size());
  return cores >= min_busy_cores && share >= min_busy_share ? std::optional(cores) : std::nullopt;
}

}  // namespace lockstep
