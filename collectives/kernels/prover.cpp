#include "collectives/kernels/prover.hpp"

#include <deque>

#include <fmt/core.h>

#include "collectives/kernels/ordering.hpp"
#include "collectives/prover/postcondition.hpp"

namespace lockstep {
namespace {

using kernel::Action;
using kernel::Place;

/// A geometry to prove a kernel under. `capacity` (of a stage) and `lanes` are in elements.
struct Sizing {
  int blocks;
  std::size_t capacity;
  std::size_t lanes;

  auto operator<=>(const Sizing&) const = default;
};

/// Chooses the geometries for a shape. One is always scaled to the count. Three more are added if
/// they cover the count in a few rounds: a miniature one, in which even small counts take several
/// rounds, and those that the host and CUDA use for f32.
std::set<Sizing> sizings_for(const Shape& shape) {
  constexpr std::size_t max_rounds = 8;
  const std::size_t row = 2 * static_cast<std::size_t>(shape.world);
  std::set<Sizing> sizings{{2, (shape.count / 6 / row + 1) * row, 2}};
  const auto for_f32 = [](Geometry geometry) {
    return Sizing{std::min(geometry.blocks, 3), geometry.stage_bytes / 4, geometry.lane_bytes / 4};
  };
  for (const Sizing& sizing : {Sizing{2, row, 2}, for_f32(host_geometry), for_f32(cuda_geometry)}) {
    if (shape.count <= max_rounds * sizing.capacity * static_cast<std::size_t>(sizing.blocks))
      sizings.insert(sizing);
  }
  return sizings;
}

class KernelProver {
 public:
  KernelProver(const Shape& shape, const Sizing& sizing, std::size_t budget, Proof& proof)
      : shape_(shape),
        sizing_(sizing),
        budget_(budget),
        proof_(proof),
        ordering_(shape.world, sizing.blocks) {
    for (int rank = 0; rank < shape.world; ++rank) {
      for (int block = 0; block < sizing.blocks; ++block)
        actors_.emplace_back(rank, shape.world, block, sizing.blocks, sizing.capacity,
                             sizing.lanes);
    }
  }

  /// Proves one launch, and returns false if it has a flaw. A kernel without races has only one
  /// outcome, so running its actors in one order is enough. Stages start out undefined in each
  /// launch, so that reading stale data is a flaw too.
  bool launch(const kernel::Launch& launch) {
    ++launch_;
    shape_.count = launch.count;
    registered_ = launch.registered;
    ordering_.begin_launch();
    if (registered_) hand_buffers_to_callers();
    memory_.emplace(shape_, SIZE_MAX);
    sent_.assign(static_cast<std::size_t>(shape_.world), {});
    for (kernel::Recording& actor : actors_) actor.record(launch, shape_.in_place, budget_);
    next_.assign(actors_.size(), 0);
    for (bool moved = true; moved && proof_.flaws.empty();) {
      moved = false;
      for (std::size_t actor = 0; actor < actors_.size(); ++actor) {
        for (; proof_.flaws.empty() && step(actor); ++next_[actor]) moved = true;
      }
    }
    if (proof_.flaws.empty()) check_all_ended();
    if (proof_.flaws.empty() && registered_) hand_buffers_to_callers();
    if (proof_.flaws.empty()) {
      proof_.examined.insert({Obligation::bounds, Obligation::progress, Obligation::races});
      check_postcondition(
          *memory_, [&](Site site) { return name(site); }, proof_);
    }
    if (proof_.flaws.empty()) return true;
    Flaw& flaw = proof_.flaws.back();
    std::erase_if(proof_.examined, [&](Obligation each) { return each > flaw.obligation; });
    proof_.examined.insert(flaw.obligation);
    flaw.notes.push_back(fmt::format("in launch {}, of {}{}, with {} and stages of {}", launch_,
                                     counted(launch.count, "element"),
                                     registered_ ? " in registered buffers" : "",
                                     counted(blocks(), "block"), with_commas(sizing_.capacity)));
    return false;
  }

  bool has_asked_if_registered() const {
    return std::ranges::any_of(actors_, &kernel::Recording::has_asked_if_registered);
  }

  /// Reports the last launch's traffic. A rank counts as sending whatever peers read from its
  /// stages, and whatever it writes to theirs.
  void report_traffic() const {
    proof_.sent = sent_;
    proof_.steps = static_cast<std::uint64_t>(
        std::count_if(actors_[0].actions.begin(), actors_[0].actions.end(),
                      [](const Action& action) { return action.kind == Action::Kind::signal; }));
  }

 private:
  std::size_t blocks() const { return static_cast<std::size_t>(sizing_.blocks); }

  std::string name(std::size_t actor, const SourceLine& source) const {
    return fmt::format("{} (rank {}, block {})", describe(source), actor / blocks(),
                       actor % blocks());
  }

  std::string name(Site site) const {
    const std::size_t actor = static_cast<std::size_t>(site.rank) * blocks() + site.step % blocks();
    return name(actor, actors_[actor].actions[site.step / blocks()].source);
  }

  bool flaw(Obligation obligation, Cause cause, std::string message) {
    proof_.flaws.push_back({obligation, cause, std::move(message)});
    return false;
  }

  /// Before a rank's launch and after it, its caller may write both of its buffers.
  void hand_buffers_to_callers() {
    for (int rank = 0; rank < shape_.world; ++rank) {
      for (const Buffer buffer : {Buffer::input, Buffer::output}) {
        const Range whole = resolve({buffer, 0, shape_.count}, shape_, rank);
        const auto late = ordering_.write_as_caller(rank, whole, launch_);
        if (!late) continue;
        flaw(Obligation::races, Cause::race,
             fmt::format("{} {} a buffer of rank {}, whose launch may have ended by then",
                         name(late->actor, late->source), late->writes ? "writes" : "reads", rank));
        proof_.flaws.back().notes.emplace_back(
            "a kernel needs a barrier after its last access to a peer's buffer");
        return;
      }
    }
  }

  /// Runs the actor's next action. Returns false if the actor has ended, is blocked or has a flaw.
  bool step(std::size_t actor) {
    if (next_[actor] == actors_[actor].actions.size()) return false;
    const Action& action = actors_[actor].actions[next_[actor]];
    if (action.kind == Action::Kind::copy || action.kind == Action::Kind::reduce)
      return move_data(actor, action);
    if (action.kind == Action::Kind::sync) {
      ordering_.sync(actor);
      return true;
    }
    if (!check_slot_exists(actor, action, action.peer, action.slot)) return false;
    if (action.kind == Action::Kind::wait) return ordering_.wait(actor, action);
    return ordering_.signal(actor, action) ||
           flaw(Obligation::races, Cause::flag_lowered,
                fmt::format("{} lowers its flag from {} to {}, so a peer may miss the higher value",
                            name(actor, action.source), ordering_.flag(actor, action.slot),
                            action.epoch));
  }

  bool check_slot_exists(std::size_t actor, const Action& action, int rank, int slot) {
    return (rank >= 0 && rank < shape_.world && slot >= 0 && slot < kernel::slots) ||
           flaw(Obligation::bounds, Cause::out_of_bounds,
                fmt::format("{} names slot {} of rank {}, which does not exist",
                            name(actor, action.source), slot, rank));
  }

  /// Maps a place to a range of symbolic memory. A rank's stages lie end to end in its scratch
  /// buffer.
  Range range_of(std::size_t actor, const Place& place, std::size_t count) const {
    if (place.area != Place::Area::stage) {
      return {place.area == Place::Area::input ? Buffer::input : Buffer::output, place.offset,
              count};
    }
    const std::size_t stage =
        actor % blocks() * kernel::slots + static_cast<std::size_t>(place.slot);
    return {Buffer::scratch, stage * sizing_.capacity + place.offset, count};
  }

  static std::string describe_place(const Place& place, std::size_t count, bool own) {
    const std::string elements = fmt::format("[{}..{}]", place.offset, place.offset + count - 1);
    if (place.area == Place::Area::stage)
      return fmt::format("stage {}{} of rank {}", place.slot, elements, place.rank);
    return (place.area == Place::Area::input ? "input" : "output") + elements +
           (own ? "" : fmt::format(" of rank {}", place.rank));
  }

  /// Checks one access for bounds and races, and counts its traffic. Returns false on a flaw.
  bool touch(std::size_t actor, const Action& action, const Place& place, bool writes) {
    if (!check_slot_exists(actor, action, place.rank, place.slot)) return false;
    const bool own = place.rank == actors_[actor].rank();
    const auto what = [&] {
      return fmt::format("{} {} {}", name(actor, action.source), writes ? "writes" : "reads",
                         describe_place(place, action.count, own));
    };
    const bool staged = place.area == Place::Area::stage;
    if (!staged && !own && !registered_)
      return flaw(Obligation::bounds, Cause::out_of_bounds, what() + ", which is not registered");
    const std::size_t size = staged ? sizing_.capacity : shape_.count;
    if (place.offset > size || action.count > size - place.offset)
      return flaw(Obligation::bounds, Cause::out_of_bounds, fmt::format("{}, of {}", what(), size));
    if (writes && place.area == Place::Area::input && !shape_.in_place)
      return flaw(Obligation::bounds, Cause::input_changed, what() + ", which is the caller's");
    if (!own) {
      Claim& sent = sent_[static_cast<std::size_t>(writes ? actors_[actor].rank() : place.rank)];
      sent = {sent.elements + action.count, sent.messages + 1};
    }

    const Range range = resolve(range_of(actor, place, action.count), shape_, place.rank);
    const auto other = ordering_.touch(place.rank, {actor, range, writes, launch_, action.source});
    if (!other) return true;
    if (other->by_caller) {
      flaw(Obligation::races, Cause::race, what() + ", whose launch may not have begun by then");
      proof_.flaws.back().notes.emplace_back(
          "a kernel needs a barrier before its first access to a peer's buffer");
      return false;
    }
    flaw(Obligation::races, Cause::race,
         fmt::format("{}, and nothing orders that with the {} at {}{}", what(),
                     other->writes ? "write" : "read", name(other->actor, other->source),
                     other->launch == launch_ ? "" : " in an earlier launch"));
    proof_.flaws.back().notes.emplace_back(
        other->actor == actor
            ? "different threads of the block may make the two accesses; put a sync between them"
            : "ordering them needs a sync, a strong signal of a new epoch, a strong wait for it, "
              "and another sync");
    return false;
  }

  bool move_data(std::size_t actor, const Action& action) {
    if (std::min(action.writes, action.reads) < 1 ||
        std::max(action.writes, action.reads) > kernel::most_ranks) {
      return flaw(Obligation::bounds, Cause::out_of_bounds,
                  fmt::format("{} needs 1 to {} operands and copies", name(actor, action.source),
                              kernel::most_ranks));
    }
    if (action.count == 0) return true;
    const auto writes = static_cast<std::size_t>(action.writes);
    const auto places =
        std::span(actors_[actor].places)
            .subspan(action.first_place, writes + static_cast<std::size_t>(action.reads));
    const Site site{actors_[actor].rank(),
                    static_cast<std::uint32_t>(next_[actor] * blocks() + actor % blocks())};
    sum_.clear();
    for (const Place& from : places.subspan(writes)) {
      if (!touch(actor, action, from, false)) return false;
      memory_->read(from.rank, range_of(actor, from, action.count), operand_);
      if (!sum_.empty()) memory_->combine(sum_, operand_, site, combined_);
      sum_.swap(sum_.empty() ? operand_ : combined_);
    }
    for (const Place& to : places.first(writes)) {
      if (!touch(actor, action, to, true)) return false;
      memory_->write(to.rank, range_of(actor, to, action.count), sum_, site);
    }
    return true;
  }

  /// Reports a deadlock if any actor has not run to its end.
  void check_all_ended() {
    for (std::size_t actor = 0; actor < actors_.size(); ++actor) {
      if (next_[actor] == actors_[actor].actions.size()) continue;
      const Action& wait = actors_[actor].actions[next_[actor]];
      const std::size_t peer = static_cast<std::size_t>(wait.peer) * blocks() + actor % blocks();
      const bool ended = next_[peer] == actors_[peer].actions.size();
      flaw(Obligation::progress, Cause::deadlock,
           fmt::format("{} waits for flag {} of rank {} to reach {}; it stays at {}, and that "
                       "block {}",
                       name(actor, wait.source), wait.slot, wait.peer, wait.epoch,
                       ordering_.flag(peer, wait.slot),
                       ended ? "has ended"
                             : "waits at " + describe(actors_[peer].actions[next_[peer]].source)));
      return;
    }
  }

  Shape shape_;
  Sizing sizing_;
  std::size_t budget_;
  Proof& proof_;
  kernel::Ordering ordering_;
  std::deque<kernel::Recording> actors_;
  int launch_ = 0;

  // These describe the current launch.
  bool registered_ = false;
  std::optional<SymbolicMemory> memory_;
  std::vector<std::size_t> next_;
  std::vector<Claim> sent_;
  SymbolicMemory::Contents sum_, operand_, combined_;
};

}  // namespace

Proof KernelSource::prove(const Shape& shape, const ProofOptions& options) const {
  if (shape.collective != Collective::all_reduce || shape.world > kernel::most_ranks)
    return {.status = Proof::Status::unsupported};
  const Kernel::Body a = kernel_.for_small;
  const Kernel::Body b = kernel_.for_large;
  const std::size_t n = shape.count;
  // Launch three times at the same count. Then launch with one element, which leaves most blocks
  // idle and shifts the round numbers, and then at the full count again. If the kernel has two
  // bodies, also launch each after the other.
  std::vector<kernel::Launch> launches{{a, n}, {a, n}, {a, n}, {a, 1}, {b, n}};
  if (a != b) launches.insert(launches.end(), {{b, n}, {a, n}, {b, n}});
  // A kernel that tells registered buffers from private ones then goes back and forth between them.
  std::vector<kernel::Launch> mixed{{b, n, true}, {b, 1, true}, {b, n, true}, {b, n}};
  if (a != b) mixed.insert(mixed.end(), {{a, n, true}, {a, n}, {b, n, true}, {a, n}});
  Proof proof;
  try {
    for (const Sizing& sizing : sizings_for(shape)) {
      KernelProver prover(shape, sizing, options.operand_limit, proof);
      const auto holds = [&](const kernel::Launch& launch) { return prover.launch(launch); };
      if (!std::ranges::all_of(launches, holds)) return proof;
      // Count traffic with the narrowest lanes, because at a small count wide lanes leave the last
      // ranks without a chunk.
      if (a == b && sizing.lanes == 2) prover.report_traffic();
      if (prover.has_asked_if_registered() && !std::ranges::all_of(mixed, holds)) return proof;
    }
  } catch (const TooManySteps&) {
    return {.status = Proof::Status::too_large};
  }
  return proof;
}

}  // namespace lockstep
