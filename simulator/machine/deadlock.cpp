#include "simulator/machine/deadlock.hpp"

#include <algorithm>

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

/// The threads of one kernel that wait at one instruction, and the first of them.
struct Waiters {
  Warp* warp = nullptr;
  Group group{};
  std::uint64_t threads = 0;
  std::optional<SpinDetector::Poll> poll{};
  std::size_t places = 0;  ///< How many places the first thread polls.
};

/// Returns a write that landed before one that was made earlier, and that one.
std::optional<std::pair<const Write*, const Write*>> lost_write(const SpinDetector::Poll& poll,
                                                                unsigned bytes) {
  if (!poll.page->cells) return std::nullopt;
  const Write* top = nullptr;
  const std::vector<Write>& writes = (*poll.page->cells)[poll.from / cell_bytes].writes;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    if ((write->bytes & bytes) == 0) continue;
    if (top)
      return write->landed_early && !write->is_silent ? std::optional(std::pair(&*write, top))
                                                      : std::nullopt;
    top = &*write;
  }
  return std::nullopt;
}

class Account {
 public:
  explicit Account(const Waiters& waiters) : waiters_(waiters), warp_(*waiters.warp) {
    if (!waiters.poll) return;
    bytes_ = std::min(warp_.instruction_at(waiters.poll->pc).bytes(), cell_bytes);
    mask_ = byte_mask(waiters.poll->from, bytes_);
  }

  /// The lower this is, the likelier it is that these threads are where the trouble began.
  int rank() const {
    if (waiters_.poll) return lost_write(*waiters_.poll, mask_) ? 0 : 1;
    return waiters_.group.wait == Wait::memory || waiters_.group.wait == Wait::nothing ? 2 : 3;
  }

  std::uint32_t pc() const { return waiters_.poll ? waiters_.poll->pc : waiters_.group.pc; }

  std::string what() const {
    switch (waiters_.group.wait) {
      case Wait::nothing: return "keeps running";
      case Wait::memory:
        return waiters_.poll ? "polls " + place() : "goes round a loop that reads nothing";
      case Wait::other_lanes: return "waits for other lanes of its warp";
      case Wait::warp_at_barrier:
      case Wait::warp_at_cluster_barrier: return "waits at a barrier for the rest of its warp";
      case Wait::barrier: return "waits at a barrier for other warps of its block";
      case Wait::cluster_barrier: return "waits at its cluster's barrier";
      case Wait::prerequisite: break;
    }
    return "waits for the kernel before it";
  }

  std::string who_and_what() const {
    const Lanes lanes = waiters_.poll ? waiters_.poll->lanes : waiters_.group.lanes;
    std::string line = warp_.describe(first_lane(lanes), pc(), what() + (waiters_.poll ? "," : ""));
    if (waiters_.threads > 1)
      line += fmt::format("; {} threads of that rank are there", waiters_.threads);
    return line;
  }

  /// Says how the polled place came to hold what it does, as far as that is known.
  std::optional<std::string> history() const {
    if (!waiters_.poll || waiters_.places > 1 || !waiters_.poll->page->cells) return std::nullopt;
    const Operations& operations = warp_.hardware.memory.operations;
    const auto describe = [&](const Write& write) {
      return operations.describe_byte(write, std::countr_zero(write.bytes & mask_), "made");
    };
    if (const auto lost = lost_write(*waiters_.poll, mask_)) {
      return fmt::format(
          "the write that {} was lost: the earlier one that {} landed after it, because no "
          "release and acquire order the two",
          describe(*lost->first), describe(*lost->second));
    }
    const std::vector<Write>& writes =
        (*waiters_.poll->page->cells)[waiters_.poll->from / cell_bytes].writes;
    const auto last = std::find_if(writes.rbegin(), writes.rend(),
                                   [&](const Write& write) { return write.bytes & mask_; });
    if (last == writes.rend()) return std::nullopt;
    return "the last write there is the one that " + describe(*last);
  }

 private:
  std::string place() const {
    const SpinDetector::Poll& poll = *waiters_.poll;
    const Allocation& allocation = *poll.page->allocation;
    const std::string where = allocation.describe(poll.page->start + poll.from);
    if (waiters_.places > 1)
      return fmt::format("{} places, the first at {}", waiters_.places, where);
    if (allocation.is_freed) return where + ", which has been freed";
    std::uint64_t value = 0;
    std::memcpy(&value, poll.page->data + poll.from, bytes_);
    const Ordering& ordering = warp_.instruction_at(poll.pc).ordering;
    return fmt::format(
        "{}, which holds {:#x}{}", where, value,
        ordering.strong ? "" : ", with a plain load that need never see a new value");
  }

  const Waiters& waiters_;
  Warp& warp_;
  std::size_t bytes_ = 0;
  unsigned mask_ = 0;
};

Waiters waiters_in(Warp& warp, const Group& group) {
  Waiters waiters{&warp, group};
  if (group.wait != Wait::memory) return waiters;
  const auto polls = warp.spin->polls_of(group.lanes, group.pc, group.loop_end);
  const bool has_strong = std::ranges::any_of(polls, &SpinDetector::Poll::is_strong);
  std::set<std::pair<const Page*, std::uint32_t>> places;
  for (const SpinDetector::Poll& poll : polls) {
    if (poll.is_strong != has_strong) continue;
    if (!waiters.poll) waiters.poll = poll;
    if (poll.lanes >> first_lane(waiters.poll->lanes) & 1) places.emplace(poll.page, poll.from);
  }
  waiters.places = places.size();
  return waiters;
}

std::vector<Waiters> waiters_in(const Grid& grid, bool is_spinning) {
  std::map<std::pair<std::uint32_t, Wait>, Waiters> by_place;
  grid.for_each_warp([&](Warp& warp) {
    for (const Group& group : warp.groups) {
      if (group.wait == Wait::nothing && !is_spinning) continue;
      const Waiters these = waiters_in(warp, group);
      Waiters& all = by_place[{group.wait == Wait::nothing ? 0 : group.pc, group.wait}];
      const std::uint64_t threads =
          all.threads + static_cast<std::uint64_t>(std::popcount(group.lanes));
      if (!all.warp || Account(these).rank() < Account(all).rank()) all = these;
      all.threads = threads;
    }
  });
  std::vector<Waiters> waiters;
  for (const auto& [place, these] : by_place) waiters.push_back(these);
  return waiters;
}

}  // namespace

Incident deadlock_among(const std::vector<Grid*>& grids, bool is_spinning) {
  constexpr std::size_t most_lines = 6;
  Incident incident{.kind = Incident::Kind::deadlock,
                    .message = "no kernel is running, and none can start"};
  std::vector<Waiters> waiters;
  for (const Grid* const grid : grids) {
    std::ranges::copy(waiters_in(*grid, is_spinning), std::back_inserter(waiters));
  }
  if (waiters.empty()) return incident;
  std::ranges::stable_sort(waiters, {}, [](const Waiters& these) { return Account(these).rank(); });

  // Each instruction is shown once before any is shown for a second rank.
  std::set<std::pair<const Program*, std::uint32_t>> shown;
  std::vector<Waiters> firsts;
  std::vector<Waiters> repeats;
  for (const Waiters& these : waiters) {
    (shown.emplace(&these.warp->program, Account(these).pc()).second ? firsts : repeats)
        .push_back(these);
  }
  const auto is_first_shown = firsts.size();
  std::ranges::copy(repeats, std::back_inserter(firsts));
  const std::size_t lines = std::min({firsts.size(), most_lines, is_first_shown + 1});
  for (std::size_t i = 0; i < lines; ++i) {
    const Account account(firsts[i]);
    incident.notes.push_back(account.who_and_what());
    if (const auto history = account.history(); history && i < 2)
      incident.notes.push_back(*history);
  }
  std::set<int> other_ranks;
  for (std::size_t i = lines; i < firsts.size(); ++i)
    other_ranks.insert(firsts[i].warp->grid.setting.gpu);
  if (!other_ranks.empty()) {
    incident.notes.push_back(fmt::format("more threads wait on rank{} {}",
                                         other_ranks.size() > 1 ? "s" : "",
                                         fmt::join(other_ranks, ", ")));
  }
  const auto crowded =
      std::ranges::find_if(grids, [](const Grid* grid) { return grid->blocks_not_started() > 0; });
  if (crowded != grids.end()) {
    const Grid::Setting& setting = (*crowded)->setting;
    incident.notes.push_back(fmt::format(
        "{} blocks of {} on rank {} cannot start until others exit, because the GPU is full",
        (*crowded)->blocks_not_started(), setting.program.info.name, setting.gpu));
  }

  const Warp& first = *waiters.front().warp;
  const Account account(waiters.front());
  Access place{{first.grid.setting.operation}};
  place.pc = account.pc() & 0xfffffU;
  incident.gpu = first.grid.setting.gpu;
  incident.site = first.hardware.memory.operations.site_of(place);
  incident.message = fmt::format(
      "{}: rank {} {}", is_spinning ? "memory has stopped changing" : "no thread can go on",
      incident.gpu, account.what());
  return incident;
}

}  // namespace lockstep::sim
