#include <map>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/plan_run.hpp"

namespace lockstep {
namespace {

const std::map<std::string, double> link_presets{
    {"nvlink", 600e9}, {"pcie4", 64e9}, {"ib400", 50e9}, {"ib200", 25e9}, {"100gbe", 12.5e9}};

std::vector<std::string> link_preset_names() {
  std::vector<std::string> names;
  names.reserve(link_presets.size());
  for (const auto& [name, bandwidth] : link_presets) names.push_back(name);
  return names;
}

double parse_link(Text given) {
  const std::string name = lower_case(given);
  if (link_presets.contains(name)) return link_presets.at(name);
  const bool named = name.empty() || name.find("gbe") != std::string::npos ||
                     std::isdigit(static_cast<unsigned char>(name[0])) == 0;
  if (named) throw UsageError(unknown_word("link", given, link_preset_names()));
  return parse_bandwidth(given);
}

double parse_latency(Text given) {
  const bool none =
      !given.empty() && given[0] == '0' && given.find_first_of("123456789") == std::string::npos;
  return none ? 0 : parse_seconds(given);
}

/// Parses a size in which MB and GB are powers of 1000, as they are in a bandwidth.
double parse_size(Text given) {
  const bool decimal = given.size() > 2 && given.ends_with('B') &&
                       std::string_view("kKMGT").find(given[given.size() - 2]) != std::string::npos;
  return decimal ? parse_amount(given.substr(0, given.size() - 1))
                 : static_cast<double>(parse_bytes(given));
}

double parse_fraction(Text given) {
  const double share = parse_share(given);
  if (share > 1) throw UsageError("must not be above 100%");
  return share;
}

Flags network_flags(PlanOptions& o) {
  Network& network = o.plan.network;
  return {
      value("--bandwidth,--link", "RATE",
            "The link's bandwidth, such as 600GB/s, or one of " + joined(link_preset_names()),
            [&o](Text given) { o.bandwidth = parse_link(given); }),
      value("--latency", "TIME", "The latency of one message (default 0)",
            [&o](Text given) { o.latency = parse_latency(given); }),
      text("--fit", "FILE",
           "Fit bandwidth and latency to the all-reduce in these results or this log", o.fit),
      text("--target", "NAME", "The target to fit, where the file has several", o.target),
      value("--fit-ranks", "N", "The number of ranks, for a log that does not say",
            [&o](Text given) { o.hints.ranks = static_cast<int>(parse_whole(given, 2, 1 << 24)); }),
      value("--ranks-per-node", "N", "Model two levels; --link is then the link between nodes",
            [&network](Text given) {
              network.ranks_per_node = static_cast<int>(parse_whole(given, 1, max_planned_ranks));
            }),
      value("--node-link", "RATE", "The bandwidth inside a node",
            [&network](Text given) { network.node_link.bandwidth = parse_link(given); }),
      value("--node-latency", "TIME", "The latency inside a node (default 0)",
            [&network](Text given) { network.node_link.latency = parse_latency(given); }),
      value("--algorithm", "NAME", joined(names_of(every<Method>())) + " (default ring)",
            [&o](Text given) { o.plan.method = parse<Method>(given); }),
      toggle("--schedules", "Also time the real schedule's longest path, up to 1,024 ranks",
             o.plan.against_schedules)};
}

}  // namespace

Command plan_command() {
  const auto state = std::make_shared<PlanOptions>();
  Plan& p = state->plan;
  constexpr std::uint64_t max_rows = 1'000'000'000;
  const Flags work{
      list("--ranks", "LIST", "World sizes (default 1,2,4,8,16,32,64)",
           [&p](Text given) { p.worlds = parse_worlds(given, max_planned_ranks); }),
      value("--params", "N", "Parameters, such as 1.3e9 or 7B",
            [&p](Text given) { p.parameters = parse_amount(given); }),
      value("--grad-bytes", "N", "Bytes of gradient for each parameter (default 2)",
            [&p](Text given) { p.gradient_width = static_cast<double>(parse_whole(given, 1, 8)); }),
      value("--bytes", "SIZE", "The size of the all-reduce, such as 1MB, instead of --params",
            [&p](Text given) { p.work.gradient_bytes = parse_size(given); }),
      value("--compute", "TIME", "The time of forward and backward for one micro-batch",
            [&p](Text given) { p.work.compute = parse_seconds(given); }),
      value("--backward", "SHARE", "The backward pass's share of --compute (default 67%)",
            [&p](Text given) { p.work.backward_share = parse_fraction(given); }),
      value("--serial", "SHARE", "The share of --compute that more ranks cannot divide",
            [&p](Text given) { p.work.serial_share = parse_fraction(given); }),
      value("--bucket-bytes", "SIZE",
            "The bucket size for overlap (default 25M, or more where that is faster)",
            [&p](Text given) { p.work.bucket_bytes = parse_size(given); }),
      value("--accumulate", "K", "Micro-batches in a step (default 1)",
            [&p](Text given) { p.work.accumulate = parse_whole(given, 1, 4096); }),
      value("--micro-batch", "ROWS", "Rows in a micro-batch on one rank",
            [&p](Text given) { p.micro_batch = parse_whole(given, 1, max_rows); }),
      value("--global-batch", "ROWS", "Rows in a step on all ranks; sets the accumulation",
            [&p](Text given) { p.global_batch = parse_whole(given, 1, max_rows); }),
      value("--lr", "RATE", "The learning rate on one rank, to scale",
            [&p](Text given) { p.learning_rate = parse_amount(given); })};
  return {"plan", "Model how training scales; nothing is run",
          work + network_flags(*state) + Flags{json_flag(state->json)},
          "  lockstep plan --params 1.3e9 --grad-bytes 2 --compute 0.4s --bandwidth 600GB/s\n"
          "  lockstep plan --params 7B --compute 1s --link ib400 --latency 5us \\\n"
          "      --ranks-per-node 8 --node-link nvlink --ranks 8,1024,100000\n"
          "  lockstep plan --params 7B --compute 1s --fit all_reduce.log",
          [state] { return run_plan(*state); }};
}

}  // namespace lockstep
