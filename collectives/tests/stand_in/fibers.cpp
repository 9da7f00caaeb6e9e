#include <ucontext.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "collectives/tests/stand_in/stand_in.hpp"

namespace stand_in {
namespace {

constexpr std::size_t stack_bytes = 32 << 10;

struct Fiber {
  Position position{};
  ucontext_t context{};
  std::unique_ptr<char[]> stack;
  bool ended = false;
};

struct Grid {
  Kernel kernel{};
  std::vector<std::max_align_t> argument;
  std::vector<std::unique_ptr<Fiber>> fibers;
  /// For each block, how often its threads have reached a barrier.
  std::vector<unsigned> arrivals;
  ucontext_t scheduler{};
};

// These can be global because steps run only while the runtime's lock is held.
Grid* grid = nullptr;
Fiber* fiber = nullptr;

void enter() {
  grid->kernel.run(grid->argument.data());
  fiber->ended = true;
}

/// Gives each fiber some turns. The order is new in each pass, so that a missing barrier shows.
cudaError_t take_turns(Grid& running) {
  static std::minstd_rand random;
  grid = &running;
  for (int pass = 0; pass < 16 && !running.fibers.empty(); ++pass) {
    std::shuffle(running.fibers.begin(), running.fibers.end(), random);
    for (const auto& next : running.fibers) {
      fiber = next.get();
      if (!fiber->stack) {
        fiber->stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
        ::getcontext(&fiber->context);
        fiber->context.uc_stack = {.ss_sp = fiber->stack.get(), .ss_size = stack_bytes};
        fiber->context.uc_link = &running.scheduler;
        ::makecontext(&fiber->context, enter, 0);
      }
      ::swapcontext(&running.scheduler, &fiber->context);
      if (fiber->ended) fiber->stack.reset();
    }
    std::erase_if(running.fibers, [](const auto& one) { return one->ended; });
  }
  return running.fibers.empty() ? cudaSuccess : cudaErrorNotReady;
}

}  // namespace

const Position& position() { return fiber->position; }

void let_others_run() { ::swapcontext(&fiber->context, &grid->scheduler); }

void sync_block() {
  const Position at = position();
  unsigned& arrivals = grid->arrivals[at.layer * at.blocks + at.block];
  const unsigned all = (arrivals++ / at.threads + 1) * at.threads;
  while (arrivals < all) let_others_run();
}

Step as_fibers(const Kernel& kernel, const void* argument, dim3 blocks, unsigned threads) {
  auto made = std::make_shared<Grid>();
  made->kernel = kernel;
  made->argument.resize(kernel.argument_bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(made->argument.data(), argument, kernel.argument_bytes);
  made->arrivals.resize(std::size_t{blocks.x} * blocks.y);
  for (unsigned i = 0; i < blocks.x * blocks.y * threads; ++i) {
    made->fibers.emplace_back(std::make_unique<Fiber>())->position = {
        i % threads, threads, i / threads % blocks.x, blocks.x, i / threads / blocks.x};
  }
  return [made] { return take_turns(*made); };
}

}  // namespace stand_in
