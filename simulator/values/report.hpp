#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

// What the machine tells its user. Texts call GPU n "rank n".
namespace lockstep::sim {

/// The simulator cannot run this code, and will not guess. The message names the mend.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Something wrong that a kernel or a copy did.
struct Incident {
  enum class Kind : std::uint8_t {
    // The run goes on after these.
    race,
    uninitialised_read,
    torn_read,  ///< It is no fault in itself, but may explain a wrong value.
    // These stop the machine.
    stray_access,
    misaligned_access,
    trap,  ///< A `trap` instruction, a failed `assert`, or an illegal use of an instruction.
    deadlock,
    refusal  ///< The code met a `Refusal` as it ran. That is no fault of the code.
  };

  Kind kind = Kind::race;
  int gpu = 0;
  std::string message{};             ///< One line, such as "rank 1 read 4 B past the end of ...".
  std::vector<std::string> notes{};  ///< Further lines: each access, and what ordering is missing.
  /// Names the instructions involved. It is the same for every rank, thread and run.
  std::string site{};
  /// For a race, a load was given an outdated value, or a store was overtaken by an earlier one.
  bool took_effect = false;
};

struct LaunchShape {
  std::string kernel{};
  std::uint64_t blocks = 0;
  std::uint32_t block_threads = 0;

  auto operator<=>(const LaunchShape&) const = default;
};

/// What all GPUs did since the last report was taken.
struct Report {
  std::vector<Incident> incidents{};    ///< Those that did not stop the run, one for each site.
  std::vector<LaunchShape> launches{};  ///< Each shape once, in sorted order.
  std::uint64_t thread_instructions = 0;
  /// The cost of the run, counted and not timed. A unit takes very roughly 70 ns to simulate.
  std::uint64_t work = 0;
};

}  // namespace lockstep::sim
