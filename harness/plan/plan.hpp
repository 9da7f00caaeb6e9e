#pragma once

#include "harness/results/results_file.hpp"
#include "harness/results/speed_results.hpp"
#include "trainers/parallel/scaling.hpp"

namespace lockstep {

/// What `plan` is asked.
struct Plan {
  std::vector<int> worlds{1, 2, 4, 8, 16, 32, 64};
  std::optional<double> parameters{};
  double gradient_width = 2;
  Workload work{};  ///< With no compute, only the all-reduce is modelled.
  Network network{};
  std::string link_source = "given";
  Method method = Method::ring;
  std::optional<std::size_t> micro_batch{};
  std::optional<std::size_t> global_batch{};
  std::optional<double> learning_rate{};
  bool against_schedules = false;
};

constexpr int most_planned_ranks = 1'000'000;
constexpr int most_ranks_in_a_schedule = 1024;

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

/// Takes the link from the all-reduces of the largest world. Throws UsageError.
void fit_link(const SpeedResults& results, const std::string& name, const std::string& target,
              Plan& plan);

std::string format_plan(const Plan& plan, const std::vector<PlanRow>& rows);
void add_to(Json& document, const Plan& plan, const std::vector<PlanRow>& rows);

}  // namespace lockstep
