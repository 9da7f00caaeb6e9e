#pragma once

#include <map>

#include "simulator/machine/machine.hpp"
#include "simulator/server/channel.hpp"
#include "simulator/server/messages.hpp"

namespace lockstep::sim {

/// Carries out the ranks' requests on the machine. It never decides when. All its tickets name
/// streams as the ranks do.
class Executor {
 public:
  Executor(int gpus, int hosts);

  void admit(const Hello& hello);

  void apply(HostId host, const CreateStream& order);
  void apply(HostId host, Enqueue& order);
  void apply(HostId host, const MapPinned& order);
  void apply(HostId host, Unmap& order);
  void apply(HostId host, const AllowPeer& order);
  void apply(HostId host, const Confine& order);
  void apply(HostId host, const Resume& order);
  void apply(HostId host, const NoteEvent& order);

  Range answer(HostId host, const Allocate& question);
  Range answer(HostId host, const OpenMemory& question);
  ModuleId answer(HostId host, const LoadModule& question);
  LoadedKernel answer(HostId host, const LoadKernel& question);
  Range answer(HostId host, const FindVariable& question);
  Range answer(HostId host, const Locate& question);
  EventState answer(HostId host, const ReadEvent& question);
  /// The work must have finished.
  Outcome answer(HostId host, const Wait& wait);

  std::optional<Ticket> first_unfinished(std::span<const Ticket> tickets) const;
  bool has_work() const;
  /// Leaves out what `confine` has named. That is the harness's own, and nobody polls it.
  bool has_pinned_memory(HostId host) const;
  /// Lets every host know of whatever work of its own has finished.
  void observe_finished_streams();

  Machine::Halt run(std::vector<Ticket> awaited, std::uint64_t budget);
  std::vector<Ticket> take_pauses();
  Machine& machine() { return machine_; }

 private:
  struct Pinned {
    std::shared_ptr<void> mapping;
    bool is_named = false;
  };

  struct PendingUnmap {
    HostId host;
    Unmap order;
  };

  Ticket on_machine(Ticket ticket) const;
  /// Unmaps memory and times events, where the work that these wait for has finished.
  void follow_up();

  std::map<HostId, File> pinned_files_;
  std::map<std::pair<HostId, Address>, Pinned> pinned_;
  Machine machine_;  ///< It comes after the pinned memory, which it may use until it ends.
  std::map<StreamId, Ticket> last_tickets_;  ///< For each stream of a rank, on the machine's.
  std::map<std::pair<StreamId, std::uint32_t>, std::shared_ptr<std::vector<std::byte>>> to_fetch_;
  std::vector<PendingUnmap> unmaps_;
  std::map<EventId, EventState> events_;
  std::map<EventId, Ticket> untimed_events_;
};

}  // namespace lockstep::sim
