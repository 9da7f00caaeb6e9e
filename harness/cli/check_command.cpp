#include "collectives/schedules/algorithm.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/check_run.hpp"

namespace lockstep {

namespace {

void add_nodes(Scope& scope, Text given) {
  if (given == "real") {
    scope.pretends_nodes = false;
  } else if (const Nodes nodes = parse_nodes(given); !contains(scope.nodes, nodes)) {
    scope.nodes.push_back(nodes);
  }
}

/// Takes element types, and those that only MPI has. An element type brings the pair whose value it
/// is, for MINLOC and MAXLOC.
void choose_types(Scope& scope, Text given) {
  if (given == "all") return;
  std::vector<std::string> element_words;
  for (const std::string& word : parse_items(given)) {
    const auto own = std::ranges::find_if(
        mpi_types(), [&](const MpiType& type) { return word == type.word || word == type.name; });
    own != mpi_types().end() ? scope.named.mpi_types.push_back(own->type())
                             : element_words.push_back(word);
  }
  scope.dtypes = scope.named.dtypes =
      element_words.empty() ? std::vector<DType>() : parse_list<DType>(joined(element_words, ","));
  std::erase_if(scope.mpi_types, [&](const NamedType& type) {
    const std::optional<DType> value = value_type_of(type);
    return !contains(scope.named.mpi_types, type) && !(value && contains(scope.dtypes, *value));
  });
}

}  // namespace

Command check_command() {
  const auto state = std::make_shared<CheckOptions>();
  CheckOptions& o = *state;
  Scope& scope = o.scope;
  const Flags flags{
      words("TARGET", "What to check (default: the built-in algorithms); see `lockstep list`",
            o.targets),
      list("--ranks", "LIST", "World sizes, such as 2,3,5..8 (default 1..8)",
           [&o](Text given) {
             o.scope.worlds = o.scope.named.worlds = parse_worlds(given, max_world);
           }),
      ranks_per_node_flag(o.ranks_per_node),
      value("--nodes", "LIST",
            "Only this layout of ranks over pretended nodes, such as 4,4,2 or 4,4:cyclic; or real",
            [&scope](Text given) { add_nodes(scope, given); }),
      list("--dtype", "LIST", "Types, such as f32,u64 (default all)",
           [&o](Text given) {
             o.dtypes_given = true;
             choose_types(o.scope, given);
           }),
      enum_list("--op", "Operators, such as sum,max (default: all but mulsum)", scope.ops,
                scope.named.ops),
      enum_list("--collective", "Only these collectives, and no training", scope.collectives,
                scope.named.collectives, &o.collectives_given),
      toggle("--no-training", "Leave out the trainers", o.no_training),
      value("--cases", "N", "Run this many cases for each target",
            [&scope](Text given) { scope.cases = parse_whole(given, 1, 1'000'000'000); }),
      value("--time", "TIME", "Run for this long in total, such as 60s or 2h",
            [&scope](Text given) { scope.seconds = parse_seconds(given); }),
      toggle("--whole-sweep", "Run every case, however slow the target is", scope.whole_sweep),
      toggle("--large", "Add buffers above 2 GiB and 2^31 elements", scope.large),
      toggle("--graphs", "Also capture calls in a CUDA graph, and replay it on new inputs",
             scope.graphs),
      allow_skips_flag(o.allow_skips),
      toggle("--require-gpu", "Exit 3 where there is no GPU, rather than leave its targets out",
             o.require_gpu),
      toggle("--wide-count", "The MPI function's count is a size_t", o.launch.function.wide_count),
      toggle("--world-only", "The MPI function works only on MPI_COMM_WORLD",
             o.launch.function.world_only),
      value("--expect-traffic", "NAME",
            "No rank may send more than in this algorithm, such as ring",
            [&scope](Text given) { scope.traffic_limit = find_algorithm(given).name; }),
      seed_flag(scope.seed),
      text("--known", "FILE", "Accept the findings that this file lists", o.known),
      text("--write-known", "FILE", "Write this check's findings as a file for --known",
           o.write_known),
      text("--out", "FOLDER", "Where failing cases are saved (default lockstep-out)",
           o.case_folder)};
  return {"check", "Check targets against every property",
          flags + lossy_flags(o.launch) + limit_flags(o.launch.limits) + launch_flags(o.launch) +
              output_flags(o.outputs) + metrics_flags(o.outputs),
          "  lockstep check\n"
          "  lockstep check mpi:./libmine.so:my_allreduce --expect-traffic ring\n"
          "  lockstep check mpi:./libmine.so:my_int8_ring --lossy int8:128\n"
          "  lockstep check mpi:./libmine.so:my_two_level --nodes 4,4,2\n"
          "  lockstep check mpi --dtype u64 --op max\n"
          "  lockstep check mpi --mca coll_tuned_allreduce_algorithm 4 --ranks 2..6\n"
          "  lockstep check ring@mpi --time 10m --seed random --junit results.xml",
          [state] { return run_check(*state); }};
}

}  // namespace lockstep
