#include "collectives/msccl/progress.hpp"

#include <fmt/core.h>

namespace lockstep::msccl {
namespace {

/// The runtime moves a step in pieces: of up to this many chunks in a small call, and of one chunk
/// in a large call.
constexpr std::int64_t most_chunks_in_a_piece = 71;

/// With the default buffers of RCCL, which are no larger than MSCCL's.
std::uint64_t bytes_in_a_piece(Protocol protocol) {
  return protocol == Protocol::simple ? 2 << 20 : protocol == Protocol::ll ? 16 << 10 : 49 << 10;
}

/// In the largest call that the file is meant for.
std::int64_t fewest_chunks_in_a_piece(const Program& program) {
  const std::uint64_t chunk_bytes = (program.most_bytes + program.chunks - 1) / program.chunks;
  const auto chunks = static_cast<std::int64_t>(bytes_in_a_piece(program.protocol) / chunk_bytes);
  return std::clamp<std::int64_t>(chunks, 1, most_chunks_in_a_piece);
}

/// Runs pieces until none can move. A piece that can run stays able to, so the order is immaterial.
class Pipeline {
 public:
  Pipeline(const Program& program, const Wiring& wiring, std::int64_t chunks_in_a_piece)
      : program_(program),
        wiring_(wiring),
        chunks_in_a_piece_(chunks_in_a_piece),
        capacity_(program.protocol == Protocol::simple ? 2 : 8),
        watchers_(program.steps.size()) {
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

  /// In the order in which they finished.
  const std::vector<std::uint32_t>& finished() const { return finished_; }

  std::optional<Flaw> deadlock() const {
    std::uint32_t block = 0;
    while (block < blocks_.size() && is_done(block)) ++block;
    if (block == blocks_.size()) return std::nullopt;
    // Sends and receives pair up, so what a block waits for is never done.
    std::vector<bool> met(blocks_.size());
    for (; !met[block]; block = obstacle(block)->block) met[block] = true;

    constexpr std::size_t most_shown = 8;
    Flaw flaw{Obligation::progress, "deadlock"};
    std::size_t length = 0;
    for (std::uint32_t member = block; length == 0 || member != block;
         member = obstacle(member)->block) {
      if (++length <= most_shown) flaw.notes.push_back(wait_of(member));
    }
    flaw.message = fmt::format("deadlock in a wait cycle of {}: {}", counted(length, "block"),
                               flaw.notes.front());
    flaw.notes.erase(flaw.notes.begin());
    return flaw;
  }

 private:
  struct State {
    std::uint32_t step = 0;
    std::int64_t moved = 0;                ///< Chunks of that step.
    std::int64_t unread = 0;               ///< Pieces that have come for this block.
    std::vector<std::uint32_t> held_up{};  ///< Blocks that wait for it to send or receive.
  };

  struct Obstacle {
    enum class Kind { dependency, message, room } kind;
    std::uint32_t block;
  };

  bool is_done(std::uint32_t block) const {
    return blocks_[block].step == program_.blocks[block].end_step;
  }
  std::uint32_t block_of(std::uint32_t step) const { return program_.steps[step].block; }

  std::optional<Obstacle> obstacle(std::uint32_t block) const {
    using enum Obstacle::Kind;
    const std::uint32_t step = blocks_[block].step;
    const std::uint32_t awaited = wiring_.awaited[step];
    if (awaited != Wiring::none && blocks_[block_of(awaited)].step <= awaited)
      return Obstacle{dependency, block_of(awaited)};
    if (program_.steps[step].receives && blocks_[block].unread == 0)
      return Obstacle{message, block_of(wiring_.sender[step])};
    if (program_.steps[step].sends && blocks_[block_of(wiring_.receiver[step])].unread == capacity_)
      return Obstacle{room, block_of(wiring_.receiver[step])};
    return std::nullopt;
  }

  void wake(std::vector<std::uint32_t>& blocks) {
    ready_.insert(ready_.end(), blocks.begin(), blocks.end());
    blocks.clear();
  }

  void advance(std::uint32_t block) {
    State& state = blocks_[block];
    while (!is_done(block)) {
      if (const auto wait = obstacle(block)) {
        const bool on_step = wait->kind == Obstacle::Kind::dependency;
        (on_step ? watchers_[wiring_.awaited[state.step]] : blocks_[wait->block].held_up)
            .push_back(block);
        return;
      }
      const Instruction& step = program_.steps[state.step];
      if (step.receives) --state.unread;
      if (step.sends) ++blocks_[block_of(wiring_.receiver[state.step])].unread;
      wake(state.held_up);
      state.moved += chunks_in_a_piece_;
      if ((step.sends || step.receives) && state.moved < step.count) continue;
      wake(watchers_[state.step]);
      finished_.push_back(state.step++);
      state.moved = 0;
    }
  }

  std::string wait_of(std::uint32_t block) const {
    const std::uint32_t step = blocks_[block].step;
    const std::string who = program_.name(step);
    switch (obstacle(block)->kind) {
      case Obstacle::Kind::dependency:
        return fmt::format("{} waits for {}", who, program_.name(wiring_.awaited[step]));
      case Obstacle::Kind::message:
        return fmt::format("{} waits to receive from {}", who, program_.name(wiring_.sender[step]));
      default:
        return fmt::format("{} waits to send to rank {}, whose {} buffers are full", who,
                           program_.blocks[block].send_peer, capacity_);
    }
  }

  const Program& program_;
  const Wiring& wiring_;
  std::int64_t chunks_in_a_piece_;
  std::int64_t capacity_;  ///< Pieces that a connection holds.
  std::vector<State> blocks_;
  std::vector<std::vector<std::uint32_t>> watchers_;  ///< By step, the blocks that wait for it.
  std::vector<std::uint32_t> ready_;
  std::vector<std::uint32_t> finished_;
};

}  // namespace

std::optional<Flaw> progress_flaw(const Program& program, const Wiring& wiring) {
  if (auto flaw = Pipeline(program, wiring, most_chunks_in_a_piece).deadlock()) return flaw;
  const std::int64_t chunks = fewest_chunks_in_a_piece(program);
  auto flaw = Pipeline(program, wiring, chunks).deadlock();
  if (flaw) {
    flaw->cause = "deadlock-at-large-sizes";
    flaw->message =
        fmt::format("in large calls, where a step moves {} at a time, {}",
                    counted(static_cast<std::uint64_t>(chunks), "chunk"), flaw->message);
    flaw->notes.emplace_back("a lower maxBytes would keep the file from such calls");
    flaw->warning = true;
  }
  return flaw;
}

Order find_order(const Program& program, const Wiring& wiring) {
  // A long step's receiver may begin before its sender ends, but never ends first.
  Order order{Pipeline(program, wiring, most_chunks_in_a_piece).finished(),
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
