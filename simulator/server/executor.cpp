#include "simulator/server/executor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

namespace lockstep::sim {
namespace {

void print_for_kernel(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

Range range_of(const std::optional<Mapping>& mapping) {
  return mapping ? Range{mapping->start, mapping->bytes, mapping->gpu} : Range{};
}

}  // namespace

Executor::Executor(int gpus, int hosts) : machine_(gpus, hosts, print_for_kernel) {}

void Executor::admit(const Hello& hello) {
  const std::string path = fmt::format("/proc/{}/fd/{}", hello.process, hello.pinned_file);
  // A failure matters only if the rank pins memory, and is reported then.
  pinned_files_[hello.host] = File(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

Ticket Executor::on_machine(Ticket ticket) const {
  return {last_tickets_.at(ticket.stream).stream, ticket.number};
}

void Executor::apply(HostId host, const CreateStream& order) {
  last_tickets_[order.stream] = {machine_.create_stream(host, order.gpu), 0};
}

void Executor::apply(HostId /*host*/, Enqueue& order) {
  Ticket& last = last_tickets_.at(order.stream);
  if (auto* copy = std::get_if<Copy>(&order.work); copy != nullptr && copy->to.index() == 1) {
    copy->to = to_fetch_[{order.stream, last.number + 1}] =
        std::make_shared<std::vector<std::byte>>(copy->bytes);
  }
  for (Ticket& ticket : order.after) ticket = on_machine(ticket);
  last = machine_.enqueue(last.stream, std::move(order.work), order.after);
}

void Executor::apply(HostId host, const MapPinned& order) {
  const std::size_t lead = order.start % static_cast<std::size_t>(::getpagesize());
  const std::size_t bytes = lead + order.bytes;
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                       pinned_files_.at(host).get(), static_cast<off_t>(order.start - lead));
  checked(pages == MAP_FAILED ? -1 : 0, "share a rank's pinned memory by way of /proc");
  pinned_[{host, order.start}].mapping = {pages, [bytes](void* start) { ::munmap(start, bytes); }};
  machine_.map_host_memory(host, order.start, {static_cast<std::byte*>(pages) + lead, order.bytes});
}

void Executor::apply(HostId host, Unmap& order) {
  unmaps_.push_back({host, std::move(order)});
  follow_up();
}

void Executor::apply(HostId host, const AllowPeer& order) {
  machine_.allow_peer_access(host, order.from_gpu, order.to_gpu, order.allowed);
}

void Executor::apply(HostId host, const Confine& order) {
  machine_.confine(host, order.start, order.bytes, order.name);
  if (const auto pages = pinned_.find({host, order.start}); pages != pinned_.end())
    pages->second.is_named = !order.name.empty();
}

void Executor::apply(HostId /*host*/, const Resume& order) {
  machine_.resume(on_machine(order.pause));
}

void Executor::apply(HostId /*host*/, const NoteEvent& order) {
  events_.erase(order.event);
  untimed_events_.erase(order.event);
  if (!order.ticket) return;
  events_[order.event].ticket = order.ticket;
  untimed_events_[order.event] = *order.ticket;
}

Range Executor::answer(HostId host, const Allocate& question) {
  return {machine_.allocate(host, question.gpu, question.bytes), question.bytes, question.gpu};
}

Range Executor::answer(HostId host, const OpenMemory& question) {
  const std::optional<Mapping> theirs = machine_.mapping_at(question.owner, question.start);
  if (!theirs || theirs->gpu < 0) return {};
  return {machine_.map(host, theirs->allocation), theirs->bytes, theirs->gpu};
}

ModuleId Executor::answer(HostId host, const LoadModule& question) {
  return machine_.load_module(host, question.ptx);
}

LoadedKernel Executor::answer(HostId /*host*/, const LoadKernel& question) {
  const KernelId kernel = machine_.load_kernel(question.module, question.name);
  return {kernel, machine_.info_of(kernel)};
}

Range Executor::answer(HostId /*host*/, const FindVariable& question) {
  return range_of(machine_.variable(question.module, question.gpu, question.name));
}

Range Executor::answer(HostId host, const Locate& question) {
  return range_of(machine_.mapping_at(host, question.address));
}

EventState Executor::answer(HostId /*host*/, const ReadEvent& question) {
  follow_up();
  const auto found = events_.find(question.event);
  return found != events_.end() ? found->second : EventState{};
}

Outcome Executor::answer(HostId host, const Wait& wait) {
  for (const Ticket ticket : wait.tickets) machine_.observe(host, on_machine(ticket));
  Outcome outcome{.finished = true};
  for (const Ticket ticket : wait.fetch) {
    const auto bytes = to_fetch_.extract({ticket.stream, ticket.number}).mapped();
    outcome.bytes.append(reinterpret_cast<const char*>(bytes->data()), bytes->size());
  }
  return outcome;
}

std::optional<Ticket> Executor::first_unfinished(std::span<const Ticket> tickets) const {
  for (const Ticket ticket : tickets) {
    if (!machine_.has_finished(on_machine(ticket))) return ticket;
  }
  return {};
}

bool Executor::has_work() const {
  return std::ranges::any_of(
      last_tickets_, [&](const auto& stream) { return !machine_.has_finished(stream.second); });
}

bool Executor::has_pinned_memory(HostId host) const {
  return std::any_of(pinned_.lower_bound({host, 0}), pinned_.lower_bound({host + 1, 0}),
                     [](const auto& entry) { return !entry.second.is_named; });
}

void Executor::observe_finished_streams() {
  for (const auto& [stream, last] : last_tickets_) {
    if (last.number > 0 && machine_.has_finished(last)) machine_.observe(owner_of(stream), last);
  }
}

Machine::Halt Executor::run(std::vector<Ticket> awaited, std::uint64_t budget) {
  follow_up();
  for (const PendingUnmap& unmap : unmaps_) awaited.push_back(*first_unfinished(unmap.order.after));
  for (const auto& [event, ticket] : untimed_events_) awaited.push_back(ticket);
  for (Ticket& ticket : awaited) ticket = on_machine(ticket);
  const Machine::Halt halt = machine_.run(awaited, budget);
  if (halt != Machine::Halt::failed) follow_up();
  return halt;
}

void Executor::follow_up() {
  std::erase_if(unmaps_, [&](const PendingUnmap& unmap) {
    if (first_unfinished(unmap.order.after)) return false;
    machine_.unmap(unmap.host, unmap.order.start);
    pinned_.erase({unmap.host, unmap.order.start});
    return true;
  });
  std::erase_if(untimed_events_, [&](const auto& event) {
    if (!machine_.has_finished(on_machine(event.second))) return false;
    events_.at(event.first).nanoseconds = machine_.nanoseconds();
    return true;
  });
}

std::vector<Ticket> Executor::take_pauses() {
  std::vector<Ticket> pauses = machine_.take_pauses();
  for (Ticket& pause : pauses) {
    const auto own = std::ranges::find(last_tickets_, pause.stream,
                                       [](const auto& stream) { return stream.second.stream; });
    // A host function knows that the work before it has finished.
    machine_.observe(owner_of(own->first), {pause.stream, pause.number - 1});
    pause.stream = own->first;
  }
  return pauses;
}

}  // namespace lockstep::sim
