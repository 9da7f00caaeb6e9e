#include "simulator/machine/streams.hpp"

#include <algorithm>

namespace lockstep::sim {

Streams::Streams(int hosts, Job::Context& context)
    : context_(context), hosts_(static_cast<std::size_t>(hosts)) {}

StreamId Streams::create(HostId host, int gpu) {
  // Streams advance in the order of their numbers, so those must not depend on which host asks
  // first.
  const StreamId id = host << 24 | hosts_.at(static_cast<std::size_t>(host)).streams++;
  streams_.emplace(id, Stream{host, gpu});
  return id;
}

Ticket Streams::enqueue(StreamId id, Work work, std::span<const Ticket> after) {
  Stream& stream = streams_.at(id);
  const Ticket ticket{id, stream.finished + static_cast<std::uint32_t>(stream.jobs.size()) + 1};
  Job& job = stream.jobs.emplace_back(context_, stream.host, stream.gpu, ticket, std::move(work));
  job.after.assign(after.begin(), after.end());
  job.past = hosts_.at(static_cast<std::size_t>(stream.host)).past;
  busy_.insert(id);
  context_.hardware.streams_can_advance = true;
  return ticket;
}

bool Streams::has_finished(Ticket ticket) const {
  return ticket.number == 0 || ticket.number <= streams_.at(ticket.stream).finished;
}

void Streams::resume(Ticket pause) {
  std::list<Job>& jobs = streams_.at(pause.stream).jobs;
  if (jobs.empty() || jobs.front().ticket.number != pause.number) return;
  jobs.front().stage = Job::Stage::done;
  context_.hardware.streams_can_advance = true;
}

/// For work that finished long ago it returns a later outcome, which can hide a race but not make
/// one.
Past Streams::outcome_of(Ticket ticket) const {
  if (ticket.number == 0) return {};
  const Stream& stream = streams_.at(ticket.stream);
  if (stream.outcomes.empty() || ticket.number > stream.finished) return {};
  const std::size_t age =
      std::min<std::size_t>(stream.finished - ticket.number, stream.outcomes.size() - 1);
  return stream.outcomes[stream.outcomes.size() - 1 - age];
}

void Streams::compact(Past& past) const {
  sim::compact(past.ordered, context_.hardware.memory.operations);
  sim::compact(past.chained, context_.hardware.memory.operations);
}

void Streams::observe(HostId host, Ticket ticket) {
  Past& past = hosts_.at(static_cast<std::size_t>(host)).past;
  past.join(outcome_of(ticket));
  compact(past);
}

void Streams::meet() {
  ViewSum ordered;
  ViewSum chained;
  for (const Host& host : hosts_) {
    ordered.add(host.past.ordered);
    chained.add(host.past.chained);
  }
  const Operations& operations = context_.hardware.memory.operations;
  const Series series{Series::Kind::meetings, 0, ++meetings_};
  const Past all{ordered.total(operations, series), chained.total(operations, series)};
  for (Host& host : hosts_) host.past = all;
}

void Streams::start_if_ready(Job& job, const Job* previous) {
  if (!std::ranges::all_of(job.after, [&](Ticket ticket) { return has_finished(ticket); })) return;
  const Stream& stream = streams_.at(job.ticket.stream);
  if (previous) {
    if (!job.starts_early() || !previous->grid || !previous->grid->allows_dependents()) return;
    job.past.join(previous->past);
  } else {
    job.past.join(outcome_of({job.ticket.stream, stream.finished}));
  }
  for (const Ticket ticket : job.after) job.past.join(outcome_of(ticket));
  compact(job.past);
  job.start_soon(previous != nullptr);
}

/// Returns whether a job was retired, which may let other streams go on.
bool Streams::advance(Stream& stream) {
  constexpr std::size_t outcomes_kept = 32;
  const Job* previous = nullptr;
  for (Job& job : stream.jobs) {
    if (job.stage == Job::Stage::queued) start_if_ready(job, previous);
    if (job.stage == Job::Stage::queued) break;
    if (job.stage == Job::Stage::running && job.grid) {
      job.grid->admit_blocks();
      if (job.grid->is_done()) job.stage = Job::Stage::done;
    }
    previous = &job;
  }
  Job& first = stream.jobs.front();
  if (first.stage == Job::Stage::done) first.finish_soon();
  if (first.stage != Job::Stage::finished) return false;
  if (stream.outcomes.size() == outcomes_kept) stream.outcomes.erase(stream.outcomes.begin());
  stream.outcomes.push_back(first.past);
  with_outcomes_.insert(first.ticket.stream);
  ++stream.finished;
  stream.jobs.pop_front();
  if (!stream.jobs.empty() && stream.jobs.front().stage != Job::Stage::queued) {
    stream.jobs.front().prerequisite_finished(stream.outcomes.back());
  }
  return true;
}

void Streams::advance() {
  bool& can_advance = context_.hardware.streams_can_advance;
  while (std::exchange(can_advance, false)) {
    std::erase_if(busy_, [&](StreamId id) {
      Stream& stream = streams_.at(id);
      if (advance(stream)) can_advance = true;
      return stream.jobs.empty();
    });
  }
}

void Streams::forget_pasts() {
  for (Host& host : hosts_) host.past = {};
  for (const StreamId id : std::exchange(with_outcomes_, {})) streams_.at(id).outcomes.clear();
}

std::vector<Grid*> Streams::running_grids() const {
  std::vector<Grid*> grids;
  for (const StreamId id : busy_) {
    for (const Job& job : streams_.at(id).jobs) {
      if (job.stage == Job::Stage::queued) break;
      if (job.grid) grids.push_back(job.grid.get());
    }
  }
  return grids;
}

}  // namespace lockstep::sim
