#include "simulator/machine/deadlock.hpp"

#include <algorithm>

#include "simulator/machine/polled_place.hpp"

namespace lockstep::sim {
namespace {

/// The threads of one kernel that wait at one instruction, and the first of them.
struct Waiters {
  Warp* warp = nullptr;
  Group group{};
  std::uint64_t threads = 0;
  std::vector<PolledPlace> places{};  ///< Those that the first thread polls.
};

class Account {
 public:
  explicit Account(const Waiters& waiters)
      : waiters_(waiters),
        warp_(*waiters.warp),
        first_(waiters.places.empty() ? nullptr : &waiters.places.front()) {}

  /// The lower this is, the likelier it is that these threads are where the trouble began.
  int rank() const {
    if (first_) return first_->has_lost_a_write() ? 0 : 1;
    return waiters_.group.wait == Wait::memory || waiters_.group.wait == Wait::nothing ? 2 : 3;
  }

  std::uint32_t pc() const { return first_ ? first_->pc : waiters_.group.pc; }

  std::string what() const {
    switch (waiters_.group.wait) {
      case Wait::nothing: return "keeps running";
      case Wait::memory:
        return first_ ? "polls " + places() : "goes round a loop that reads nothing";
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
    const unsigned lane = first_ ? first_->lane : first_lane(waiters_.group.lanes);
    std::string line = warp_.describe(lane, pc(), what() + (first_ ? "," : ""));
    if (waiters_.threads > 1)
      line += fmt::format("; {} threads of that rank are there", waiters_.threads);
    return line;
  }

  /// Says how one polled place came to hold what it does, or what several places hold.
  std::vector<std::string> details() const {
    constexpr std::size_t most_places = 8;
    if (waiters_.places.size() == 1) return first_->history();
    std::vector<std::string> values;
    for (const PolledPlace& place : waiters_.places) {
      if (!place.is_freed()) values.push_back(place.value());
    }
    if (values.empty() || values.size() > most_places) return {};
    return {fmt::format("in the order polled, they hold {}", fmt::join(values, ", "))};
  }

 private:
  std::string places() const {
    if (waiters_.places.size() > 1)
      return fmt::format("{} places, the first at {}", waiters_.places.size(), first_->where());
    if (first_->is_freed()) return first_->where() + ", which has been freed";
    const bool is_strong = warp_.instruction_at(first_->pc).ordering.strong;
    return fmt::format("{}, which holds {}{}", first_->where(), first_->value(),
                       is_strong ? "" : ", with a plain load that need never see a new value");
  }

  const Waiters& waiters_;
  Warp& warp_;
  const PolledPlace* first_;
};

Waiters waiters_in(Warp& warp, const Group& group) {
  Waiters waiters{&warp, group};
  if (group.wait != Wait::memory) return waiters;
  const auto polls = warp.spin->polls_of(group.lanes, group.pc, group.loop_end);
  const bool has_strong = std::ranges::any_of(polls, &SpinDetector::Poll::is_strong);
  std::optional<unsigned> lane;
  std::set<std::pair<const Page*, std::uint32_t>> known;
  for (const SpinDetector::Poll& poll : polls) {
    if (poll.is_strong != has_strong) continue;
    if (!lane) lane = first_lane(poll.lanes);
    // A poll records only where its first lane looked.
    if (first_lane(poll.lanes) == *lane && known.emplace(poll.page, poll.from).second)
      waiters.places.push_back({&warp, *lane, poll.pc, poll.page, poll.from});
  }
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
    if (i < 2) std::ranges::copy(account.details(), std::back_inserter(incident.notes));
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
