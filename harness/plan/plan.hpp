#pragma once

#include "harness/results/results_file.hpp"
#include "harness/results/speed_results.hpp"
#include "trainers/parallel/scaling.hpp"

namespace lockstep {

/// The inputs of `lockstep plan`: the job, the network and the worlds to model.
struct Plan {
  std::vector<int> worlds{1, 2, 4, 8, 16, 32, 64};
  std::optional<double> parameters{};
  double gradient_width = 2;  ///< The bytes in one element of the gradient.
  Workload work{};            ///< If its compute time is 0, only the all-reduce is modelled.
  Network network{};
  std::string link_source = "given";  ///< Where the link's figures came from, as text for the user.
  Method method = Method::ring;
  std::optional<std::size_t> micro_batch{};
  std::optional<std::size_t> global_batch{};
  std::optional<double> learning_rate{};
  /// Whether to check the closed-form times against the longest paths of the real schedules.
  bool against_schedules = false;
};

constexpr int max_planned_ranks = 1'000'000;
constexpr int max_schedule_ranks = 1024;

/// What the model predicts for one world size.
struct PlanRow {
  int ranks;
  Workload work;
  double all_reduce_seconds;
  std::optional<double> schedule_seconds{};
  std::optional<Scaling> scaling{};
  std::optional<std::size_t> effective_batch{};
  std::optional<double> learning_rate{};
};

std::vector<PlanRow> rows_of(const Plan& plan);
std::vector<std::string> assumptions_of(const Plan& plan);

/// Sets the plan's link from the all-reduce times of the largest world in `results`. `name` is the
/// file's name, for messages, and `target` may be empty if there is only one. Throws UsageError if
/// nothing can be fitted.
void fit_link(const SpeedResults& results, const std::string& name, const std::string& target,
              Plan& plan);

std::string format_plan(const Plan& plan, const std::vector<PlanRow>& rows);
void add_to(Json& document, const Plan& plan, const std::vector<PlanRow>& rows);

}  // namespace lockstep
