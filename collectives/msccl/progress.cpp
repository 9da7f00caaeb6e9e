#include "collectives/msccl/progress.hpp"

#include <fmt/core.h>

namespace lockstep::msccl {
namespace {

/// The runtime moves a step's data in pieces. A piece has up to this many chunks in a small call,
/// and just one chunk in a large call.
constexpr std::int64_t max_chunks_per_piece = 71;

/// The size of a piece with RCCL's default buffers, which are no larger than MSCCL's.
std::uint64_t bytes_per_piece(Protocol protocol) {
  return protocol == Protocol::simple ? 2 << 20 : protocol == Protocol::ll ? 16 << 10 : 49 << 10;
}

/// The number of chunks in a piece during the largest call that the file is meant for.
std::int64_t min_chunks_per_piece(const Program& program) {
  const std::uint64_t chunk_bytes = (program.max_bytes + program.chunks - 1) / program.chunks;
  const auto chunks = static_cast<std::int64_t>(bytes_per_piece(program.protocol) / chunk_bytes);
  return std::clamp<std::int64_t>(chunks, 1, max_chunks_per_piece);
}

/// Simulates the runtime's bounded buffers by moving pieces until none can move. A piece that is
/// ready stays ready, so the order in which they are moved does not affect the outcome.
class Pipeline {
 public:
  Pipeline(const Program& program, const Wiring& wiring, std::int64_t chunks_per_piece)
      : program_(program),
        wiring_(wiring),
        chunks_per_piece_(chunks_per_piece),
        capacity_(program.protocol == Protocol::simple ? 2 : 8),
        step_waiters_(program.steps.size()) {
    for (std::uint32_t block = 0; block < program.blocks.size(); ++block) {
      blocks_.push_back({.step = program.blocks[block].first_step});
      ready_.push_back(block);
    }
    while (!ready_.empty()) {
      const std::uint32_t block = ready_.back();
      ready_.pop_back();
      advance(block);
    }
  }

  /// Returns the steps that finished, in the order in which they did so.
  const std::vector<std::uint32_t>& finished() const { return finished_; }

  std::optional<Flaw> deadlock() const {
    std::uint32_t block = 0;
    while (block < blocks_.size() && is_done(block)) ++block;
    if (block == blocks_.size()) return std::nullopt;
    // Follow the waits until they form a cycle. Every send has a matching receive, so a block never
    // waits for one that has already ended.
    std::vector<bool> visited(blocks_.size());
    for (; !visited[block]; block = blocker_of(block)->block) visited[block] = true;

    constexpr std::size_t max_shown = 8;
    Flaw flaw{Obligation::progress, Cause::deadlock};
    std::size_t length = 0;
    for (std::uint32_t member = block; length == 0 || member != block;
         member = blocker_of(member)->block) {
      if (++length <= max_shown) flaw.notes.push_back(describe_wait(member));
    }
    flaw.message = fmt::format("deadlock in a wait cycle of {}: {}", counted(length, "block"),
                               flaw.notes.front());
    flaw.notes.erase(flaw.notes.begin());
    return flaw;
  }

 private:
  struct State {
    std::uint32_t step = 0;
    std::int64_t moved = 0;   ///< How many chunks of that step have moved.
    std::int64_t unread = 0;  ///< How many pieces wait for this block to receive them.
    /// The blocks that wait for this one to send or receive.
    std::vector<std::uint32_t> waiters{};
  };

  /// Why a block cannot go on, and which block it is waiting for.
  struct Blocker {
    enum class Kind { dependency, message, room } kind;
    std::uint32_t block;
  };

  bool is_done(std::uint32_t block) const {
    return blocks_[block].step == program_.blocks[block].end_step;
  }
  std::uint32_t block_of(std::uint32_t step) const { return program_.steps[step].block; }

  std::optional<Blocker> blocker_of(std::uint32_t block) const {
    using enum Blocker::Kind;
    const std::uint32_t step = blocks_[block].step;
    const std::uint32_t awaited = wiring_.awaited[step];
    if (awaited != Wiring::none && blocks_[block_of(awaited)].step <= awaited)
      return Blocker{dependency, block_of(awaited)};
    if (program_.steps[step].receives && blocks_[block].unread == 0)
      return Blocker{message, block_of(wiring_.sender[step])};
    if (program_.steps[step].sends && blocks_[block_of(wiring_.receiver[step])].unread == capacity_)
      return Blocker{room, block_of(wiring_.receiver[step])};
    return std::nullopt;
  }

  void wake(std::vector<std::uint32_t>& blocks) {
    ready_.insert(ready_.end(), blocks.begin(), blocks.end());
    blocks.clear();
  }

  void advance(std::uint32_t block) {
    State& state = blocks_[block];
    while (!is_done(block)) {
      if (const auto wait = blocker_of(block)) {
        const bool on_step = wait->kind == Blocker::Kind::dependency;
        (on_step ? step_waiters_[wiring_.awaited[state.step]] : blocks_[wait->block].waiters)
            .push_back(block);
        return;
      }
      const Instruction& step = program_.steps[state.step];
      if (step.receives) --state.unread;
      if (step.sends) ++blocks_[block_of(wiring_.receiver[state.step])].unread;
      wake(state.waiters);
      state.moved += chunks_per_piece_;
      if ((step.sends || step.receives) && state.moved < step.count) continue;
      wake(step_waiters_[state.step]);
      finished_.push_back(state.step++);
      state.moved = 0;
    }
  }

  std::string describe_wait(std::uint32_t block) const {
    const std::uint32_t step = blocks_[block].step;
    const std::string who = program_.name(step);
    switch (blocker_of(block)->kind) {
      case Blocker::Kind::dependency:
        return fmt::format("{} waits for {}", who, program_.name(wiring_.awaited[step]));
      case Blocker::Kind::message:
        return fmt::format("{} waits to receive from {}", who, program_.name(wiring_.sender[step]));
      default:
        return fmt::format("{} waits to send to rank {}, whose {} buffers are full", who,
                           program_.blocks[block].send_peer, capacity_);
    }
  }

  const Program& program_;
  const Wiring& wiring_;
  std::int64_t chunks_per_piece_;
  std::int64_t capacity_;  ///< How many pieces a connection can buffer.
  std::vector<State> blocks_;
  /// For each step, the blocks that wait for it to finish.
  std::vector<std::vector<std::uint32_t>> step_waiters_;
  std::vector<std::uint32_t> ready_;
  std::vector<std::uint32_t> finished_;
};

}  // namespace

std::optional<Flaw> progress_flaw(const Program& program, const Wiring& wiring) {
  if (auto flaw = Pipeline(program, wiring, max_chunks_per_piece).deadlock()) return flaw;
  const std::int64_t chunks = min_chunks_per_piece(program);
  auto flaw = Pipeline(program, wiring, chunks).deadlock();
  if (flaw) {
    flaw->cause = Cause::deadlock_at_large_sizes;
    flaw->message =
        fmt::format("in large calls, where a step moves {} at a time, {}",
                    counted(static_cast<std::uint64_t>(chunks), "chunk"), flaw->message);
    flaw->notes.emplace_back(
        "a lower maxBytes would stop the runtime from using the file for such calls");
    flaw->warning = true;
  }
  return flaw;
}

Order find_order(const Program& program, const Wiring& wiring) {
  // The receiver of a long step may begin before its sender ends, but it never ends first. So the
  // order in which steps finish is a valid order in which to run them whole.
  Order order{Pipeline(program, wiring, max_chunks_per_piece).finished(),
              std::vector<std::uint32_t>(program.steps.size())};
  for (const std::uint32_t step : order.steps) {
    std::uint32_t& round = order.rounds[step];
    if (step > program.block_of(step).first_step) round = order.rounds[step - 1];
    if (wiring.awaited[step] != Wiring::none)
      round = std::max(round, order.rounds[wiring.awaited[step]]);
    if (wiring.sender[step] != Wiring::none)
      round = std::max(round, order.rounds[wiring.sender[step]] + 1);
  }
  std::stable_sort(order.steps.begin(), order.steps.end(), [&](std::uint32_t a, std::uint32_t b) {
    return order.rounds[a] < order.rounds[b];
  });
  return order;
}

}  // namespace lockstep::msccl
