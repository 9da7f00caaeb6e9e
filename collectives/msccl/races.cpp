#include "collectives/msccl/races.hpp"

#include <unordered_map>

#include <fmt/core.h>

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep::msccl {
namespace {

struct Access {
  std::uint32_t step = Wiring::none;
  const Range* range = nullptr;
  bool writes = false;
};

struct Races {
  std::optional<std::pair<Access, Access>> first{};
  std::set<std::uint32_t> steps{};  ///< The steps that race with an earlier access.
  std::set<int> ranks{};
};

/// Finds races on one GPU. The vector clocks cover only that GPU's blocks, because only they share
/// memory. Steps on every GPU get a clock, because ordering also passes through the other GPUs.
class RaceDetector {
 public:
  RaceDetector(const Program& program, const Wiring& wiring, const Shape& shape, int gpu,
               Races& races)
      : program_(program),
        wiring_(wiring),
        shape_(shape),
        gpu_(gpu),
        races_(races),
        width_(program.gpus[static_cast<std::size_t>(gpu)].blocks.size()),
        clocks_(program.steps.size() * width_) {}

  void visit(std::uint32_t index) {
    const Block& block = program_.block_of(index);
    if (index > block.first_step) follow(index, index - 1);
    follow(index, wiring_.awaited[index]);
    follow(index, wiring_.sender[index]);
    if (block.gpu != gpu_) return;
    clocks_[index * width_ + static_cast<std::size_t>(block.id)] = index + 1;
    const Instruction& step = program_.steps[index];
    if (step.reads_source) touch({index, &step.source, false});
    if (step.writes) touch({index, &step.destination, true});
  }

 private:
  struct Chunk {
    Access write;
    std::vector<Access> reads;  ///< Each block's latest read since that write.
  };

  void follow(std::uint32_t step, std::uint32_t earlier) {
    if (earlier == Wiring::none) return;
    std::uint32_t* ours = &clocks_[step * width_];
    const std::uint32_t* theirs = &clocks_[earlier * width_];
    for (std::size_t i = 0; i < width_; ++i) ours[i] = std::max(ours[i], theirs[i]);
  }

  void require_order(const Access& earlier, const Access& later) {
    if (earlier.step == Wiring::none) return;
    const auto block = static_cast<std::size_t>(program_.block_of(earlier.step).id);
    if (clocks_[later.step * width_ + block] > earlier.step) return;
    if (!races_.first) races_.first = {earlier, later};
    races_.steps.insert(later.step);
    races_.ranks.insert(gpu_);
  }

  void touch(const Access& access) {
    const Range place = resolve(*access.range, shape_, gpu_);
    for (std::size_t offset = place.offset; offset < place.offset + place.count; ++offset) {
      Chunk& chunk = chunks_[offset * 3 + static_cast<std::size_t>(place.buffer)];
      require_order(chunk.write, access);
      if (access.writes) {
        for (const Access& read : chunk.reads) require_order(read, access);
        chunk = {access, {}};
      } else {
        std::erase_if(chunk.reads, [&](const Access& read) {
          return program_.steps[read.step].block == program_.steps[access.step].block;
        });
        chunk.reads.push_back(access);
      }
    }
  }

  const Program& program_;
  const Wiring& wiring_;
  const Shape& shape_;
  int gpu_;
  Races& races_;
  std::size_t width_;
  /// For each step and block, one more than the index of the block's last step that is certain to
  /// have happened before that step.
  std::vector<std::uint32_t> clocks_;
  std::unordered_map<std::size_t, Chunk> chunks_;
};

}  // namespace

std::optional<Flaw> race_flaw(const Program& program, const Wiring& wiring, const Order& order,
                              const Shape& shape) {
  Races races;
  for (int gpu = 0; gpu < program.world(); ++gpu) {
    if (program.gpus[static_cast<std::size_t>(gpu)].blocks.size() < 2) continue;
    RaceDetector detector(program, wiring, shape, gpu, races);
    for (const std::uint32_t step : order.steps) detector.visit(step);
  }
  if (!races.first) return std::nullopt;
  const auto side = [&](const Access& access) {
    return fmt::format("{} {} {}", program.name(access.step), access.writes ? "writes" : "reads",
                       describe(*access.range));
  };
  Flaw flaw{Obligation::races, Cause::race,
            fmt::format("race: {}, and {}, with no order between them", side(races.first->first),
                        side(races.first->second))};
  if (races.steps.size() > 1) {
    flaw.notes.push_back(fmt::format("{} race with an earlier one, on {}",
                                     counted(races.steps.size(), "step"),
                                     rank_list({races.ranks.begin(), races.ranks.end()})));
  }
  return flaw;
}

}  // namespace lockstep::msccl
