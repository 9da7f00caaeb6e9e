#include "harness/runs/ignored_flags.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

/// Whether a share would be timed on the slower path that NCCL takes for unaligned data.
bool has_unaligned_shares(const BenchOptions& options) {
  for (const int world : options.worlds) {
    for (const Call& call : options.sweep.kinds_of_call(world)) {
      if (larger_buffer_chunks(call.collective, 2) == 1) continue;
      for (const std::size_t count : options.sweep.counts_for(call, world, options.launch.limits)) {
        const std::size_t bytes = count * size_of(call.type.dtype);
        if (bytes > nccl_tests_share_bytes && bytes % nccl_tests_share_bytes != 0) return true;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<std::string> warnings_about_flags(const BenchOptions& options,
                                              const std::deque<BenchTarget>& bench_targets) {
  std::vector<std::string> warnings;
  if (options.asked_not_to_check)
    warnings.emplace_back("-c 0 has no effect: results are checked, outside the timed region");
  for (const auto& [flag, value] :
       {std::pair{"-g", options.gpus_per_thread}, {"-t", options.threads}}) {
    if (value.value_or(1) > 1) {
      warnings.push_back(fmt::format(
          "{} {} has no effect: --ranks, or the launcher's number of processes, sets the world",
          flag, *value));
    }
  }
  const CallStyle& style = options.sweep.style;
  const std::string all_flags = options.sweep.flags_for({.on_gpu = true, .registers = true});
  if (!options.collectives && !all_flags.empty()) {
    warnings.push_back(all_flags + " has no effect on the trainer suite");
    return warnings;
  }
  bool has_gpus = false;
  for (const BenchTarget& bench_target : bench_targets) {
    const Capabilities& capabilities = bench_target.runner().capabilities();
    const CallStyle own = options.sweep.style_for(capabilities);
    has_gpus = has_gpus || capabilities.on_gpu;
    if (own.graph_launches != style.graph_launches)
      warnings.push_back(
          fmt::format("-G has no effect on {}, which uses no CUDA stream", bench_target.name()));
    if (own.registration != style.registration)
      warnings.push_back(
          fmt::format("-R has no effect on {}, which registers no buffers", bench_target.name()));
  }
  if (has_gpus && options.collectives && !options.sweep.share_bytes &&
      has_unaligned_shares(options)) {
    warnings.emplace_back(
        "some ranks' shares are not multiples of 16 bytes, which is slower on GPUs; "
        "--share-bytes 16 rounds them as nccl-tests does");
  }
  return warnings;
}

}  // namespace lockstep
