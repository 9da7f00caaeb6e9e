#include "harness/runs/plan_run.hpp"

#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {
namespace {

Plan complete_plan(const PlanOptions& options) {
  Plan plan = options.plan;
  Network& network = plan.network;
  if (plan.parameters.has_value() == (plan.work.gradient_bytes > 0))
    throw UsageError("give the gradient's size once: --params 1.3e9, or --bytes 1MB");
  if (plan.parameters) plan.work.gradient_bytes = *plan.parameters * plan.gradient_width;
  if (options.bandwidth.has_value() != options.fit.empty())
    throw UsageError("give the link once: --bandwidth 600GB/s, --link nvlink, or --fit FILE");
  if (options.bandwidth) {
    network.link.bandwidth = *options.bandwidth;
  } else {
    try {
      fit_link(read_speeds(options.fit, options.hints), options.fit, options.target, plan);
    } catch (const UsageError& error) {
      const std::string message = error.what();
      if (!message.ends_with("--ranks")) throw;
      throw UsageError(message.substr(0, message.rfind("--")) + "--fit-ranks");
    }
    if (options.latency) plan.link_source += "; but the latency is given";
  }
  if (options.latency) network.link.latency = *options.latency;

  if (network.ranks_per_node.has_value() != (network.node_link.bandwidth > 0) ||
      (!network.ranks_per_node &&
       (plan.method == Method::hierarchical || network.node_link.latency > 0))) {
    throw UsageError("two levels need both --ranks-per-node and --node-link");
  }
  if (plan.global_batch && (!plan.micro_batch || plan.work.accumulate > 1))
    throw UsageError("--global-batch needs --micro-batch, and sets the accumulation itself");
  return plan;
}

}  // namespace

int run_plan(const PlanOptions& options) {
  refuse_to_overwrite({options.fit}, {options.json});
  require_outputs({{"--json", options.json}});
  const Plan plan = complete_plan(options);
  const std::vector<PlanRow> rows = rows_of(plan);
  Console(options.json == "-").print(format_plan(plan, rows));
  if (options.json.empty()) return exit_ok;
  Json document = new_results("plan", 0);
  add_to(document, plan, rows);
  write_json(options.json, document);
  return exit_ok;
}

}  // namespace lockstep
