#include "harness/cli/nccl_tests_flags.hpp"

#include "harness/cli/values.hpp"

namespace lockstep {
namespace {

/// Every flag that is refused does nothing in nccl-tests when its value is 0, so that is accepted.
Flag refused(const char* name, const char* advice) {
  return value(name, "N", "", [advice](Text given) {
    if (given != "0")
      throw UsageError(std::string("this flag of nccl-tests is not supported; ") + advice);
  });
}

Flags refused_flags() {
  const char* own_kernel =
      "to time a kernel of your own, build it as a plug-in and name it as the target";
  const char* single_calls =
      "use the p99 column, which comes from single calls after the warm-up that -w sets";
  return {
      refused("-y,--stream_null", "leave it out, and each rank uses a stream of its own"),
      refused("-C,--report_cputime",
              "use -z 2, which times each call by the host's clock until it has ended"),
      refused("-S,--report_timestamps", "use --json, which records the time of the run"),
      refused("-x,--cta_policy", "use --env NCCL_CTA_POLICY=N instead"),
      refused("-D,--device_implementation", own_kernel),
      refused("-V,--device_cta_count", own_kernel),
      refused("-M,--memory",
              "use nvidia-smi, or --env NCCL_DEBUG=INFO --env NCCL_DEBUG_SUBSYS=ALLOC --verbose"),
      refused("-I,--per_iter_timing", single_calls),
      refused("-K,--per_iter_skip", single_calls)};
}

}  // namespace

Flags nccl_tests_flags(BenchOptions& o) {
  constexpr std::uint64_t max_group = 100'000;
  constexpr std::uint64_t max_offset = 4096;
  constexpr double no_timeout = 1e7;
  CallStyle& style = o.sweep.style;
  const Flags honoured{
      value("-t,--nthreads", "N", "Multiplies the world that -g or mpirun gives",
            [&o](Text given) { o.threads = static_cast<int>(parse_whole(given, 1, max_world)); }),
      value("-m,--agg_iters", "N", "Hand calls over in groups of N; -n and -w then count groups",
            [&style](Text given) { style.group = parse_whole(given, 1, max_group); }),
      value("-p,--parallel_init", "0|1",
            "Accepted as in nccl-tests; ranks always start in parallel",
            [](Text given) { parse_whole(given, 0, 1); }),
      value("-z,--blocking", "0..3",
            "2 waits for each call, 1 adds a barrier, and 3 does both for each group",
            [&style](Text given) {
              style.blocking = static_cast<Blocking>(parse_whole(given, 0, 3));
            }),
      value("-a,--average", "0..3",
            "Whose time: 0 rank 0, 1 the mean, 2 the fastest, 3 the slowest (the default)",
            [&o](Text given) {
              o.sweep.over_ranks = static_cast<OverRanks>(parse_whole(given, 0, 3));
            }),
      value("-u,--unalign", "N", "Start the buffers N elements after an aligned address",
            [&o](Text given) { o.sweep.offset = parse_whole(given, 0, max_offset); }),
      value("-G,--cudagraph", "N", "Capture each batch in a CUDA graph, and launch it N times",
            [&style](Text given) { style.graph_launches = parse_whole(given, 0, max_group); }),
      value("-R,--local_register", "0..2",
            "Register the buffers with NCCL or a fused kernel; 2 gives NCCL symmetric windows",
            [&style](Text given) {
              style.registration = static_cast<Registration>(parse_whole(given, 0, 2));
            }),
      value("-T", "TIME", "The same as --timeout, with 0 for no limit",
            [&o](Text given) {
              o.launch.timeout = given == "0" ? no_timeout : parse_seconds(given);
              o.launch.timeout_given = true;
            }),
      text("-J,--output_file", "FILE", "The same as --json", o.outputs.json)};
  return honoured + refused_flags();
}

void refuse_other_nccl_tests(Text collectives) {
  const std::vector<std::string> names = parse_items(collectives);
  if (contains(names, "hypercube"))
    throw UsageError(
        "hypercube is an algorithm; use --collective all_gather with the target "
        "recursive-doubling@nccl");
  if (contains(names, "alltoallv"))
    throw UsageError(
        "unequal shares are not supported; use --collective all_to_all for equal ones");
}

}  // namespace lockstep
