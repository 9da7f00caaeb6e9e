#include "properties/selftest/mpi_faults.hpp"

namespace lockstep {
namespace {

std::vector<Planted> message_faults() {
  using enum Property;
  return {{"send-before-receive", "works only while sends are buffered", termination, "hang"},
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
          {"ignores-in-place", "reads from MPI_IN_PLACE as if it were a buffer", termination,
           "crash", "which is MPI_IN_PLACE"},
          {"aborts", "calls MPI_Abort on three ranks", protocol, "mpi-error"},
          {"whole-buffer-ring", "sends whole buffers round the ring", traffic, "above-limit"}};
}

std::vector<Planted> node_faults() {
  using enum Property;
  return {{"lone-rank-adds-twice", "counts a rank twice if it is alone on its node", result,
           "doubled-input"},
          {"assumes-equal-nodes", "finds a rank's node by dividing", result, "missing-input"},
          {"assumes-ranks-in-blocks", "takes a node's ranks to be consecutive", result,
           "missing-input"},
          {"name-prefix-as-node", "shares a window between hosts whose names begin alike", protocol,
           "mpi-error", "MPI_Win_allocate_shared"}};
}

std::vector<Planted> size_faults() {
  using enum Property;
  return {
      {"gap-at-threshold", "has no algorithm for exactly its threshold", result, "missing-input"},
      {"drops-full-last-segment", "loses the last segment if it is full", result, "missing-input"},
      Planted{"eight-ranks-at-most", "has room for 8 ranks", result, "missing-input", "rank 8"}
          .in_world(8),
      Planted{"stops-at-48-mib", "reduces only the first 48 MiB", result, "missing-input"}.in_world(
          2)};
}

std::vector<Planted> own_memory_faults() {
  using enum Property;
  const auto leak = [](const char* name, const char* summary, const char* detail) {
    return Planted{name, summary, memory, "resource-leak", detail, Severity::warning};
  };
  Planted sanitized{"overruns-stack", "overruns an array, under AddressSanitizer", memory,
                    "sanitizer-report", "stack-buffer-overflow"};
  sanitized.is_sanitized = true;
  return {
      Planted{"scratch-one-short", "allocates one element too few", memory, "heap-overrun",
              "wrote past the end"}
          .saying("allocated by"),
      Planted{"reads-past-scratch", "reads a whole vector from a short block", memory,
              "heap-overrun", "past the end"}
          .saying("reads_past_scratch"),
      Planted{"uses-freed-scratch", "reads a block after freeing it", memory, "use-after-free"}
          .saying("freed by"),
      {"frees-twice", "frees a block twice", memory, "bad-free", "twice"},
      sanitized,
      leak("leaks-large-scratch", "frees its scratch only if it is small", "bytes"),
      leak("leaks-communicator", "duplicates the communicator in every call", "communicators"),
      leak("leaks-datatype", "makes a datatype in every call", "datatypes"),
      leak("leaks-persistent-request", "makes a persistent request in every call", "requests"),
      {"crashes-in-finalize", "crashes as it cleans up", termination, "crash", "in MPI_Finalize"},
      {"hangs-in-finalize", "never finishes cleaning up", termination, "hang", "in MPI_Finalize"}};
}

/// A default check reports these as warnings.
std::vector<Planted> reduction_faults() {
  using enum Property;
  constexpr Severity warning = Severity::warning;
  return {
      {"bitwise-for-logical", "takes MPI_LAND for MPI_BAND", result, "wrong-value", "", warning},
      {"or-for-xor", "takes MPI_BXOR for MPI_BOR", result, "wrong-operator", "the bor of", warning},
      {"tie-goes-to-lower-rank", "settles a tie in MPI_MAXLOC by rank, not by index", result,
       "wrong-tie", "", warning},
      {"assumes-commutative", "starts with the last rank's input", result, "wrong-order", "",
       warning},
      {"overwrites-gaps", "copies a derived type with memcpy", memory, "wrote-gap", "", warning},
      Planted{"size-for-extent", "takes a pair's size for its extent", result, "", "", warning}
          .with_other_causes({"unwritten"})};
}

std::vector<Planted> nonblocking_faults() {
  using enum Property;
  return {Planted{"one-buffer-in-flight", "shares one buffer among the calls in flight", result}
              .with_other_causes({"misplaced-data"})
              .as_race(),
          {"no-request-when-empty", "returns from an empty call with no request", protocol,
           "request-not-set"}};
}

}  // namespace

std::vector<Planted> mpi_faults() {
  std::vector<Planted> faults;
  for (const auto some : {message_faults, node_faults, size_faults, own_memory_faults,
                          reduction_faults, nonblocking_faults})
    std::ranges::move(some(), std::back_inserter(faults));
  for (Planted& fault : faults) {
    fault.kind = Planted::Kind::in_mpi;
    if (fault.property == Property::traffic) fault.traffic_limit = "ring";
  }
  return faults;
}

const std::vector<std::string>& sound_mpi_functions() {
  static const std::vector<std::string> names{
      "sound-wildcards",     "sound-requests",     "sound-persistent",  "sound-collectives",
      "sound-shared-memory", "sound-200us-delay",  "sound-status",      "sound-window-each-call",
      "sound-two-levels",    "sound-node-windows", "sound-size-switch", "sound-caches",
      "sound-any-reduction", "sound-nonblocking"};
  return names;
}

}  // namespace lockstep
