#include "simulator/tests/machine/litmus.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "simulator/tests/rig.hpp"

namespace lockstep::sim::litmus {
namespace {

/// A forbidden outcome is sought with the first of these, and an allowed one with up to the second.
constexpr std::uint64_t least_seeds = 60, most_seeds = 2000;

struct Position {
  std::uint32_t cluster = 0, block = 0, warp = 0;
};

struct Kernel {
  int gpu = 0;
  bool is_followed = false;
  Position last{};  ///< The highest of each coordinate.
  std::vector<std::pair<std::size_t, Position>> threads{};

  Launch shape() const {
    return {.grid = {(last.cluster + 1) * (last.block + 1)},
            .block = {(last.warp + 1) * 32},
            .cluster = {last.block + 1}};
  }
};

std::vector<Kernel> kernels_for(const Litmus& test) {
  std::vector<Kernel> kernels(1);
  Position at;
  for (std::size_t i = 0; i < test.threads.size(); ++i) {
    const Place place = test.threads[i].place;
    if (i > 0 && place == same_block) ++at.warp;
    if (place == same_cluster) at = {at.cluster, at.block + 1};
    if (place == same_gpu) at = {at.cluster + 1};
    if (place >= other_gpu) {
      at = {};
      kernels.back().is_followed = place == next_kernel;
      kernels.push_back({kernels.back().gpu + (place == other_gpu ? 1 : 0)});
    }
    Kernel& kernel = kernels.back();
    kernel.threads.emplace_back(i, at);
    kernel.last = {at.cluster, std::max(at.block, kernel.last.block),
                   std::max(at.warp, kernel.last.warp)};
  }
  return kernels;
}

std::string ptx_of(const Litmus& test, const Kernel& kernel, std::size_t number) {
  const Launch shape = kernel.shape();
  std::string ptx = fmt::format(R"(
.visible .entry k{}(.param .u64 memory) {{
  .reg .b64 x, y, z, u; .reg .b32 r<4>, t, me; .reg .pred p;
  ld.param.u64 x, [memory]; add.u64 y, x, 256; add.u64 z, x, 512;
  mov.u32 r0, 0; mov.u32 r1, 0; mov.u32 r2, 0; mov.u32 r3, 0;
  mov.u32 me, %ctaid.x; mov.u32 t, %tid.x; mad.lo.u32 me, me, {}, t;
)",
                                number, shape.block.x);
  // A finished kernel's writes are visible anyway, so threads stay until all have done their part.
  const std::string stay = kernel.is_followed ? ""
                                              : await("ld.volatile.u32 t, [x+640]",
                                                      static_cast<int>(test.threads.size()));
  for (const auto& [i, at] : kernel.threads) {
    ptx += fmt::format(
        R"(
  sub.u32 t, me, {first}; setp.ge.u32 p, t, {lanes}; @p bra after{i};
  {code}
  setp.eq.u32 p, me, {first}; @p st.v4.u32 [x+{results}], {{r0, r1, r2, r3}};
  @p red.sys.add.u32 [x+640], 1; {stay}
  ret;
after{i}:)",
        fmt::arg("first", (at.cluster * shape.cluster.x + at.block) * shape.block.x + at.warp * 32),
        fmt::arg("lanes", test.threads[i].lanes), fmt::arg("i", i), fmt::arg("stay", stay),
        fmt::arg("code", test.threads[i].code), fmt::arg("results", 768 + 16 * i));
  }
  return ptx + "\n  ret;\n}\n";
}

struct Run {
  bool weak = false;
  std::string races{};
};

Run run_once(const Litmus& test, const std::vector<Kernel>& kernels, const std::string& ptx,
             std::uint64_t seed) {
  const int gpus = kernels.back().gpu + 1;
  Rig rig({.seed = seed, .dropped = test.dropped}, gpus);
  rig.load(ptx);
  const Address memory = rig.zeros(256, static_cast<int>(seed) % gpus);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    rig.launch_on(kernels[i].gpu, fmt::format("k{}", i), kernels[i].shape(), memory);
  }
  std::vector<Incident> incidents = rig.finish();
  const auto deadlocks = std::erase_if(incidents, [](const Incident& incident) {
    return incident.kind == Incident::Kind::deadlock;
  });
  for (const Incident& incident : incidents) {
    if (incident.kind != Incident::Kind::race) throw std::runtime_error(text_of(incidents));
  }
  const Outcome outcome{rig.download<std::array<int, 4>>(memory + 768, test.threads.size()),
                        rig.download(memory, 1)[0], rig.download(memory + 256, 1)[0],
                        deadlocks > 0};
  return {outcome.hung || test.is_weak(outcome), text_of(incidents)};
}

}  // namespace

void expect(const Litmus& test, Frequency weak, Frequency race) {
  const std::vector<Kernel> kernels = kernels_for(test);
  std::string ptx(ptx_preamble), described;
  for (std::size_t i = 0; i < kernels.size(); ++i) ptx += ptx_of(test, kernels[i], i);
  for (const Thread& thread : test.threads) {
    described += fmt::format("\n  place {}: {}", static_cast<int>(thread.place), thread.code);
  }
  SCOPED_TRACE(described);
  bool owes_weak = weak != never, owes_race = race != never;
  for (std::uint64_t seed = 0; seed < (owes_weak || owes_race ? most_seeds : least_seeds); ++seed) {
    const Run run = run_once(test, kernels, ptx, seed);
    ASSERT_TRUE(weak != (run.weak ? never : always)) << "weak is " << run.weak << ", seed " << seed;
    ASSERT_TRUE(race != (run.races.empty() ? always : never))
        << "seed " << seed << " has these races: " << run.races;
    ASSERT_TRUE(race != when_weak || run.weak != run.races.empty()) << "seed " << seed;
    owes_weak = owes_weak && !run.weak;
    owes_race = owes_race && run.races.empty();
  }
  EXPECT_FALSE(owes_weak) << "no seed gave the weak outcome";
  EXPECT_FALSE(owes_race) << "no seed gave a race";
}

std::string await(const std::string& load, int value) {
  return fmt::format("{{ again: {}; setp.ne.u32 p, t, {}; @p bra again; }}", load, value);
}

}  // namespace lockstep::sim::litmus
