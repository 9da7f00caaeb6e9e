#pragma once

#include "simulator/machine/modules.hpp"
#include "simulator/memory/transfer.hpp"
#include "simulator/warps/grid.hpp"

namespace lockstep::sim {

/// One piece of a stream's work, from when it is queued until it has finished. Its start and its
/// end are steps of their own, so that each can be late.
class Job final : public Task {
 public:
  enum class Stage : std::uint8_t { queued, starting, running, done, finishing, finished };

  /// The parts of the machine that a job uses.
  struct Context {
    Hardware& hardware;
    Memories& memories;
    Modules& modules;
    std::vector<Ticket> pauses{};
    std::set<LaunchShape> launches{};
  };

  Job(Context& context, HostId host, int gpu, Ticket place, Work work)
      : ticket(place), context_(context), host_(host), gpu_(gpu), work_(std::move(work)) {}

  /// Whether it may start while the kernel before it is still running.
  bool starts_early() const;
  bool is_kernel() const { return std::holds_alternative<Launch>(work_); }
  /// `is_early` says that the work before it has not finished.
  void start_soon(bool is_early);
  void finish_soon();
  void prerequisite_finished(const Past& outcome);
  void step() override;

  const Ticket ticket;
  std::vector<Ticket> after;
  Stage stage = Stage::queued;
  /// What comes before its start, and once it has finished, what comes before its end.
  Past past;
  /// For a kernel that starts early, the part of its past that it learns only by waiting for it.
  Past of_prerequisite;
  std::unique_ptr<Grid> grid;

 private:
  void start();
  void start_kernel(const Launch& launch);
  void finish();

  Context& context_;
  const HostId host_;
  const int gpu_;
  const Work work_;
  OperationId operation_ = 0;
  bool is_early_ = false;
  std::unique_ptr<Transfer> transfer_;
};

/// Keeps a view that lives long from growing.
void compact(View& view, const Operations& operations);

}  // namespace lockstep::sim
