#include "collectives/kernels/prover.hpp"

#include <deque>

#include <fmt/core.h>

#include "collectives/kernels/ordering.hpp"
#include "collectives/prover/postcondition.hpp"

namespace lockstep {
namespace {

using kernel::Action;
using kernel::Place;

/// In elements.
struct Sizing {
  int blocks;
  std::size_t capacity;
  std::size_t lanes;

  auto operator<=>(const Sizing&) const = default;
};

/// A miniature, in which small counts take several rounds; one that fits the count; and those of
/// the host and of CUDA for f32, where they take few rounds.
std::set<Sizing> sizings_for(const Shape& shape) {
  constexpr std::size_t most_rounds = 8;
  const std::size_t row = 2 * static_cast<std::size_t>(shape.world);
  std::set<Sizing> sizings{{2, (shape.count / 6 / row + 1) * row, 2}};
  const auto real = [](Geometry geometry) {
    return Sizing{std::min(geometry.blocks, 3), geometry.stage_bytes / 4, geometry.lane_bytes / 4};
  };
  for (const Sizing& sizing : {Sizing{2, row, 2}, real(host_geometry), real(cuda_geometry)}) {
    if (shape.count <= most_rounds * sizing.capacity * static_cast<std::size_t>(sizing.blocks))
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

  /// False once there is a flaw. With no race there is one outcome, so one order of running shows
  /// it. Stages count as undefined at the start, so that stale data shows too.
  bool launch(Kernel::Body body, std::size_t count) {
    ++launch_;
    shape_.count = count;
    ordering_.begin_launch();
    memory_.emplace(shape_, SIZE_MAX);
    sent_.assign(static_cast<std::size_t>(shape_.world), {});
    for (kernel::Recording& actor : actors_) actor.record(body, count, budget_);
    next_.assign(actors_.size(), 0);
    for (bool moved = true; moved && proof_.flaws.empty();) {
      moved = false;
      for (std::size_t actor = 0; actor < actors_.size(); ++actor) {
        for (; proof_.flaws.empty() && step(actor); ++next_[actor]) moved = true;
      }
    }
    if (proof_.flaws.empty()) require_end();
    if (proof_.flaws.empty()) {
      proof_.examined.insert({Obligation::bounds, Obligation::progress, Obligation::races});
      examine_outputs(
          *memory_, [&](Site site) { return name(site); }, proof_);
    }
    if (proof_.flaws.empty()) return true;
    Flaw& flaw = proof_.flaws.back();
    std::erase_if(proof_.examined, [&](Obligation each) { return each > flaw.obligation; });
    proof_.examined.insert(flaw.obligation);
    flaw.notes.push_back(fmt::format("in launch {}, of {}, with {} and stages of {}", launch_,
                                     counted(count, "element"), counted(blocks(), "block"),
                                     with_commas(sizing_.capacity)));
    return false;
  }

  /// Of the last launch: what was read from each rank's stages, or written by it to others'.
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

  bool flaw(Obligation obligation, const char* cause, std::string message) {
    proof_.flaws.push_back({obligation, cause, std::move(message)});
    return false;
  }

  /// False if the actor cannot go on.
  bool step(std::size_t actor) {
    if (next_[actor] == actors_[actor].actions.size()) return false;
    const Action& action = actors_[actor].actions[next_[actor]];
    if (action.kind == Action::Kind::copy || action.kind == Action::Kind::reduce)
      return move_data(actor, action);
    if (action.kind == Action::Kind::sync) {
      ordering_.sync(actor);
      return true;
    }
    if (!exists(actor, action, action.peer, action.slot)) return false;
    if (action.kind == Action::Kind::wait) return ordering_.wait(actor, action);
    return ordering_.signal(actor, action) ||
           flaw(Obligation::races, "flag-lowered",
                fmt::format("{} lowers its flag from {} to {}, so a peer may miss the first",
                            name(actor, action.source), ordering_.flag(actor, action.slot),
                            action.epoch));
  }

  bool exists(std::size_t actor, const Action& action, int rank, int slot) {
    return (rank >= 0 && rank < shape_.world && slot >= 0 && slot < kernel::slots) ||
           flaw(Obligation::bounds, "out-of-bounds",
                fmt::format("{} names slot {} of rank {}, which does not exist",
                            name(actor, action.source), slot, rank));
  }

  /// All stages of a rank lie end to end in its scratch.
  Range range_of(std::size_t actor, const Place& place, std::size_t count) const {
    if (place.area != Place::Area::stage) {
      return {place.area == Place::Area::input ? Buffer::input : Buffer::output, place.offset,
              count};
    }
    const std::size_t stage =
        actor % blocks() * kernel::slots + static_cast<std::size_t>(place.slot);
    return {Buffer::scratch, stage * sizing_.capacity + place.offset, count};
  }

  static std::string describe_place(const Place& place, std::size_t count) {
    const std::string elements = fmt::format("[{}..{}]", place.offset, place.offset + count - 1);
    if (place.area == Place::Area::stage)
      return fmt::format("stage {}{} of rank {}", place.slot, elements, place.rank);
    return (place.area == Place::Area::input ? "input" : "output") + elements;
  }

  bool touch(std::size_t actor, const Action& action, const Place& place, bool writes) {
    if (!exists(actor, action, place.rank, place.slot)) return false;
    const auto what = [&] {
      return fmt::format("{} {} {}", name(actor, action.source), writes ? "writes" : "reads",
                         describe_place(place, action.count));
    };
    const bool staged = place.area == Place::Area::stage;
    const bool own = place.rank == actors_[actor].rank();
    const std::size_t size = staged ? sizing_.capacity : own ? shape_.count : 0;
    if (place.offset > size || action.count > size - place.offset)
      return flaw(Obligation::bounds, "out-of-bounds", fmt::format("{}, of {}", what(), size));
    if (writes && place.area == Place::Area::input && !shape_.in_place)
      return flaw(Obligation::bounds, "input-changed", what() + ", which is the caller's");
    if (!own) {
      Claim& sent = sent_[static_cast<std::size_t>(writes ? actors_[actor].rank() : place.rank)];
      sent = {sent.elements + action.count, sent.messages + 1};
    }

    const Range range = resolve(range_of(actor, place, action.count), shape_, place.rank);
    const auto other = ordering_.touch(place.rank, {actor, range, writes, launch_, action.source});
    if (!other) return true;
    flaw(Obligation::races, "race",
         fmt::format("{}, and nothing orders that with the {} at {}{}", what(),
                     other->writes ? "write" : "read", name(other->actor, other->source),
                     other->launch == launch_ ? "" : " in an earlier launch"));
    proof_.flaws.back().notes.emplace_back(
        other->actor == actor ? "different threads of the block may make the two: sync between them"
                              : "order takes a sync, a strong signal of a new epoch, a strong wait "
                                "for it, and a sync");
    return false;
  }

  bool move_data(std::size_t actor, const Action& action) {
    if (std::min(action.writes, action.reads) < 1 ||
        std::max(action.writes, action.reads) > kernel::most_ranks) {
      return flaw(Obligation::bounds, "out-of-bounds",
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

  void require_end() {
    for (std::size_t actor = 0; actor < actors_.size(); ++actor) {
      if (next_[actor] == actors_[actor].actions.size()) continue;
      const Action& wait = actors_[actor].actions[next_[actor]];
      const std::size_t peer = static_cast<std::size_t>(wait.peer) * blocks() + actor % blocks();
      const bool ended = next_[peer] == actors_[peer].actions.size();
      flaw(Obligation::progress, "deadlock",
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

  // Of the present launch.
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
  // Three alike; then with a short one between, which most blocks sit out and which shifts the
  // rounds; and with two bodies, each after the other.
  std::vector<std::pair<Kernel::Body, std::size_t>> launches{
      {a, n}, {a, n}, {a, n}, {a, 1}, {b, n}};
  if (a != b) launches.insert(launches.end(), {{b, n}, {a, n}, {b, n}});
  Proof proof;
  try {
    for (const Sizing& sizing : sizings_for(shape)) {
      KernelProver prover(shape, sizing, options.operand_limit, proof);
      for (const auto& [body, count] : launches) {
        if (!prover.launch(body, count)) return proof;
      }
      // The finest lanes, since coarse ones leave the last ranks of a small count with no chunk.
      if (a == b && sizing.lanes == 2) prover.report_traffic();
    }
  } catch (const TooManySteps&) {
    return {.status = Proof::Status::too_large};
  }
  return proof;
}

}  // namespace lockstep
