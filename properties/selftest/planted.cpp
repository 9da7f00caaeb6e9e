#include "properties/selftest/planted.hpp"

#include "properties/selftest/cuda_faults.hpp"
#include "properties/selftest/fault_injector.hpp"
#include "properties/selftest/kernel_faults.hpp"
#include "properties/selftest/schedule_faults.hpp"
#include "properties/selftest/trainer_faults.hpp"

namespace lockstep {
namespace {

/// Describes the faulty functions in targets/mpi_faults.c.
std::vector<Planted> mpi_faults() {
  using enum Property;
  std::vector<Planted> faults{
      {"send-before-receive", "works only while sends are buffered", termination, "hang"},
      Planted{"unreceived-message", "sends a message that nobody receives", termination, "hang"}
          .with_other_causes({"unreceived-message"}),
      {"stray-message", "leaves a buffered message behind", protocol, "unreceived-message"},
      Planted{"reads-before-wait", "uses a receive's buffer before completing it", result}
          .with_other_causes({"buffer-in-flight"}),
      Planted{"tests-once", "takes one MPI_Test for a wait", protocol, "leaked-request"}
          .with_other_causes({"wrong-value", "buffer-in-flight"}),
      Planted{"reuses-send-buffer", "changes a send's buffer in flight", protocol,
              "buffer-in-flight"}
          .with_other_causes({"wrong-value"}),
      Planted{"overlapping-sendrecv", "sends from the buffer that it receives into", protocol,
              "buffer-in-flight"}
          .with_other_causes({"wrong-value"}),
      {"leaks-send", "never completes a send", protocol, "leaked-request"},
      Planted{"wildcard-race", "takes the next call's message for this one's", result}
          .with_other_causes(
              {"stale-data", "missing-input", "mpi-error", "hang", "unreceived-message"})
          .as_race(),
      Planted{"no-exit-barrier", "rewrites its shared slot while others still read it", result}
          .with_other_causes({"stale-data"})
          .as_race(),
      Planted{"arrival-order", "adds in the order of arrival", repeatability, "varies", "",
              Severity::warning}
          .as_race(),
      Planted{"uses-comm-world", "talks on MPI_COMM_WORLD, whatever it is given", result}
          .with_other_causes({"missing-input", "hang", "mpi-error", "unreceived-message"}),
      Planted{"caches-rank", "remembers its rank from the first communicator", result}
          .with_other_causes({"missing-input", "hang", "mpi-error", "unreceived-message"}),
      {"forgets-commit", "passes MPI's error on, as if for an unsupported type", protocol,
       "mpi-error"},
      {"short-receive", "receives fewer elements than are sent", protocol, "mpi-error"},
      {"ignores-in-place", "reads from MPI_IN_PLACE as if it were a buffer", termination, "crash"},
      {"aborts", "calls MPI_Abort on three ranks", protocol, "mpi-error"},
      {"whole-buffer-ring", "sends whole buffers round the ring", traffic, "above-limit"}};
  for (Planted& fault : faults) {
    fault.kind = Planted::Kind::in_mpi;
    if (fault.property == traffic) fault.traffic_limit = "ring";
  }
  return faults;
}

}  // namespace

const std::vector<Planted>& planted_faults() {
  static const std::vector<Planted> all = [] {
    std::vector<Planted> faults;
    for (const InjectedFault& injected_fault : injected_faults())
      faults.push_back(injected_fault.planted);
    for (const TrainerFault& fault : trainer_faults()) {
      faults.emplace_back(fault.planted).kind = Planted::Kind::in_trainer;
    }
    for (const Planted& fault : mpi_faults()) faults.push_back(fault);
    for (const Planted& fault : schedule_faults()) faults.push_back(fault);
    for (const Planted& fault : kernel_faults()) faults.push_back(fault);
    for (const Planted& fault : cuda_faults()) faults.push_back(fault);
    return faults;
  }();
  return all;
}

const Planted& find_planted(std::string_view name) {
  std::vector<std::string> names;
  for (const Planted& fault : planted_faults()) {
    if (fault.name == name) return fault;
    names.push_back(fault.name);
  }
  throw UsageError(unknown_word("planted fault", name, names));
}

const std::vector<std::string>& sound_mpi_functions() {
  static const std::vector<std::string> names{
      "sound-wildcards",     "sound-requests",    "sound-persistent", "sound-collectives",
      "sound-shared-memory", "sound-200us-delay", "sound-status",     "sound-window-each-call"};
  return names;
}

std::string symbol_of(std::string name) {
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

}  // namespace lockstep
