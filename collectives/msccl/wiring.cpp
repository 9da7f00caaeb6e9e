#include "collectives/msccl/wiring.hpp"

#include <map>

#include <fmt/core.h>

namespace lockstep::msccl {
namespace {

/// The steps at the two ends of one connection. Messages have no tags, so they match in order.
struct Connection {
  std::vector<std::uint32_t> sends;
  std::vector<std::uint32_t> receives;
};

class WiringBuilder {
 public:
  WiringBuilder(const Program& program, Wiring& wiring) : program_(program), wiring_(wiring) {
    wiring.awaited.assign(program.steps.size(), Wiring::none);
    wiring.sender = wiring.receiver = wiring.awaited;
  }

  std::optional<Flaw> run() {
    for (std::uint32_t step = 0; step < program_.steps.size(); ++step) {
      if (auto flaw = await(step)) return flaw;
      for (const bool sends : {false, true}) {
        if (auto flaw = connect(step, sends)) return flaw;
      }
    }
    for (const auto& [ends, connection] : connections_) {
      if (auto flaw = pair_up(connection)) return flaw;
    }
    return std::nullopt;
  }

 private:
  Flaw flaw(Obligation obligation, Cause cause, std::uint32_t step, const std::string& what) const {
    return {obligation, cause, program_.name(step) + " " + what};
  }

  std::optional<Flaw> await(std::uint32_t index) {
    const auto broken = [&](const std::string& what) {
      return flaw(Obligation::progress, Cause::bad_dependency, index, what);
    };
    const Instruction& step = program_.steps[index];
    const Block& own = program_.block_of(index);
    if (step.is_nop()) {
      if (step.awaited_block < 0)
        return broken("is a nop with no dependency, which makes the runtime miscount its steps");
      if (index + 1 == own.end_step)
        return broken("is a last nop in its block, which the runtime drops");
      if (program_.steps[index + 1].awaited_block < 0 && !program_.steps[index + 1].is_nop())
        return broken("is a nop before a step with no dependency, which the runtime refuses");
    }
    if (step.awaited_block < 0) return std::nullopt;

    const auto& blocks = program_.gpus[static_cast<std::size_t>(own.gpu)].blocks;
    const auto id = static_cast<std::size_t>(step.awaited_block);
    const Block* block = id < blocks.size() ? &program_.blocks[blocks[id]] : nullptr;
    if (block == nullptr || step.awaited_step < 0 ||
        static_cast<std::uint32_t>(step.awaited_step) >= block->end_step - block->first_step) {
      return broken(fmt::format("waits for step {} of block {}, which does not exist",
                                step.awaited_step, step.awaited_block));
    }
    const std::uint32_t awaited = block->first_step + static_cast<std::uint32_t>(step.awaited_step);
    if (program_.steps[awaited].is_nop() || !program_.steps[awaited].publishes) {
      return broken(fmt::format("waits for {}, which never signals that it has finished: {}",
                                program_.name(awaited),
                                program_.steps[awaited].is_nop() ? "it is a nop" : "hasdep is 0"));
    }
    wiring_.awaited[index] = awaited;
    return std::nullopt;
  }

  std::optional<Flaw> connect(std::uint32_t index, bool sends) {
    const Instruction& step = program_.steps[index];
    if (!(sends ? step.sends : step.receives)) return std::nullopt;
    const Block& block = program_.block_of(index);
    const int peer = sends ? block.send_peer : block.receive_peer;
    const char* verb = sends ? "sends to" : "receives from";
    if (peer < 0 || peer >= program_.world() || peer == block.gpu) {
      return flaw(Obligation::matching, Cause::no_such_peer, index,
                  fmt::format("{} rank {} (line {}), which is not another rank in a world of {}",
                              verb, peer, block.line, program_.world()));
    }
    Connection& connection =
        connections_[{sends ? block.gpu : peer, sends ? peer : block.gpu, block.channel}];
    std::vector<std::uint32_t>& queue = sends ? connection.sends : connection.receives;
    if (!queue.empty() && program_.steps[queue[0]].block != step.block) {
      return flaw(Obligation::matching, Cause::shared_connection, index,
                  fmt::format("{} rank {} on channel {}, and so does {}, in another block", verb,
                              peer, block.channel, program_.name(queue[0])));
    }
    queue.push_back(index);
    return std::nullopt;
  }

  std::optional<Flaw> pair_up(const Connection& connection) {
    const auto& [sends, receives] = connection;
    const std::size_t pairs = std::min(sends.size(), receives.size());
    for (std::size_t i = 0; i < pairs; ++i) {
      const std::int64_t sent = program_.steps[sends[i]].count;
      if (const std::int64_t taken = program_.steps[receives[i]].count; sent != taken) {
        return flaw(Obligation::matching, Cause::lengths_differ, sends[i],
                    fmt::format("sends {}, but {} receives {}",
                                counted(static_cast<std::uint64_t>(sent), "chunk"),
                                program_.name(receives[i]), taken));
      }
      wiring_.receiver[sends[i]] = receives[i];
      wiring_.sender[receives[i]] = sends[i];
    }
    if (sends.size() == receives.size()) return std::nullopt;
    const bool surplus = sends.size() > pairs;
    const std::uint32_t unmatched = surplus ? sends[pairs] : receives[pairs];
    const Block& block = program_.block_of(unmatched);
    return flaw(
        Obligation::progress, Cause::unmatched_transfer, unmatched,
        fmt::format(
            "{} rank {} on channel {}, which has {} for {}", surplus ? "sends to" : "receives from",
            surplus ? block.send_peer : block.receive_peer, block.channel,
            counted(pairs, surplus ? "receive" : "send"),
            counted(std::max(sends.size(), receives.size()), surplus ? "send" : "receive")));
  }

  const Program& program_;
  Wiring& wiring_;
  /// Keyed by sender, receiver and channel.
  std::map<std::tuple<int, int, int>, Connection> connections_;
};

}  // namespace

std::optional<Flaw> wire(const Program& program, Wiring& wiring) {
  return WiringBuilder(program, wiring).run();
}

std::vector<Flaw> portability_flaws(const Program& program) {
  struct Limit {
    const char* what;
    std::int64_t msccl;
    std::int64_t rccl;
    std::int64_t used = 0;
    int line = 0;

    void note(std::int64_t value, int at) {
      if (value > used) std::tie(used, line) = std::pair(value, at);
    }
  };
  constexpr std::int64_t unknown = INT64_MAX;
  Limit steps{"steps in a block", 256, 64};
  Limit blocks{"blocks on a GPU", 216, 64};
  Limit channels{"channels", 32, unknown};
  Limit peers{"blocks that send, or receive, on one channel of a GPU", 32, unknown};
  Limit count{"chunks in a step", 71, 71};
  Limit offset{"as an offset", INT16_MAX, unknown};
  Limit awaited{"as a depid", INT8_MAX, unknown};
  std::map<std::tuple<int, int, bool>, std::int64_t> on_channel;
  for (const Block& block : program.blocks) {
    steps.note(block.end_step - block.first_step, block.line);
    blocks.note(block.id + 1, block.line);
    channels.note(block.channel + 1, block.line);
    if (block.send_peer >= 0)
      peers.note(++on_channel[{block.gpu, block.channel, true}], block.line);
    if (block.receive_peer >= 0)
      peers.note(++on_channel[{block.gpu, block.channel, false}], block.line);
  }
  for (const Instruction& step : program.steps) {
    awaited.note(step.awaited_block, step.line);
    if (!step.is_nop()) count.note(step.count, step.line);
    if (step.reads_source) offset.note(static_cast<std::int64_t>(step.source.offset), step.line);
    if (step.writes) offset.note(static_cast<std::int64_t>(step.destination.offset), step.line);
  }

  std::vector<std::string> exceeded;
  for (const Limit& limit : {steps, blocks, channels, peers, count, offset, awaited}) {
    std::vector<std::string> runtimes;
    if (limit.used > limit.msccl) runtimes.push_back(fmt::format("MSCCL allows {}", limit.msccl));
    if (limit.used > limit.rccl) runtimes.push_back(fmt::format("RCCL allows {}", limit.rccl));
    if (runtimes.empty()) continue;
    exceeded.push_back(fmt::format("{} has {} {}, where {}",
                                   describe(SourceLine(program.path.c_str(), limit.line)),
                                   limit.used, limit.what, joined(runtimes, " and ")));
  }
  if (exceeded.empty()) return {};
  return {{Obligation::matching,
           Cause::beyond_runtime_limits,
           exceeded[0],
           {exceeded.begin() + 1, exceeded.end()},
           true}};
}

}  // namespace lockstep::msccl
