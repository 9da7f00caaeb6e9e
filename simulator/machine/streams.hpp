#pragma once

#include <list>

#include "simulator/machine/job.hpp"

namespace lockstep::sim {

/// Starts each piece of work when all that it must follow has finished, and tells it what that was.
class Streams {
 public:
  Streams(int hosts, Job::Context& context);

  StreamId create(HostId host, int gpu);
  Ticket enqueue(StreamId stream, Work work, std::span<const Ticket> after);
  bool has_finished(Ticket ticket) const;
  void resume(Ticket pause);
  void observe(HostId host, Ticket ticket);
  void meet();

  /// Starts, finishes and retires all that it can.
  void advance();
  bool is_idle() const { return busy_.empty(); }
  /// Forgets who knows what. The machine must be idle.
  void forget_pasts();
  std::vector<Grid*> running_grids() const;

 private:
  struct Stream {
    HostId host = 0;
    int gpu = 0;
    std::uint32_t finished = 0;
    std::list<Job> jobs{};
    std::vector<Past> outcomes{};  ///< Of the last few jobs, with the latest at the back.
  };

  struct Host {
    Past past;
    int streams = 0;
  };

  Past outcome_of(Ticket ticket) const;
  bool advance(Stream& stream);
  void start_if_ready(Job& job, const Job* previous);
  void compact(Past& past) const;

  Job::Context& context_;
  std::vector<Host> hosts_;
  std::map<StreamId, Stream> streams_;
  std::set<StreamId> busy_;
  std::set<StreamId> with_outcomes_;
  std::uint64_t meetings_ = 0;
};

}  // namespace lockstep::sim
