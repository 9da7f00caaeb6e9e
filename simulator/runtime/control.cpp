#include "simulator/runtime/control.hpp"

#include <fmt/core.h>

#include "simulator/runtime/call.hpp"

namespace lockstep::sim {
namespace {

Outcome meet(Meet request) {
  try {
    Call call("a meeting");
    if (call.process.link == nullptr) call.connect({});
    std::vector<Ticket> queued;
    for (const Stream& stream : call.process.streams) queued.push_back(stream.last());
    Outcome outcome = call.block(std::move(request));
    for (std::size_t i = 0; outcome.finished && i < queued.size(); ++i)
      call.process.streams[i].finished =
          std::max(call.process.streams[i].finished, queued[i].number);
    return outcome;
  } catch (const Setback& setback) {
    announce(setback);
    throw std::runtime_error(setback.incident.message);
  }
}

}  // namespace

void join(Membership membership) {
  if (membership.world < 1 || membership.world > max_gpus || membership.rank < 0 ||
      membership.rank >= membership.world) {
    throw std::invalid_argument(fmt::format("the simulator has 1 to {} GPUs, and no rank {} of {}",
                                            max_gpus, membership.rank, membership.world));
  }
  Call call("join");
  if (call.process.link != nullptr)
    throw std::logic_error("CUDA was called before this rank had joined the simulator");
  call.connect(std::move(membership));
}

std::string gather(const std::string& mine) { return meet({Meet::Purpose::gather, mine}).bytes; }

void restart(const Conditions& conditions) { meet({Meet::Purpose::restart, "", conditions}); }

Report finish() { return meet({Meet::Purpose::finish}).report; }

std::string take_failed_call() {
  const auto [name, error] = std::exchange(this_thread().failed_call, {});
  if (name == nullptr) return "";
  return fmt::format("{} returned {}", name, cudaGetErrorName(error));
}

void confine(const void* start, std::size_t bytes, const std::string& name) {
  on_machine([&](Call& call) {
    call.tell(Confine{reinterpret_cast<Address>(start), bytes, name});
  });
}

}  // namespace lockstep::sim
