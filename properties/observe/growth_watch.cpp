#include "properties/observe/growth_watch.hpp"

#include <fmt/core.h>

#include "collectives/support/source_lines.hpp"

namespace lockstep {

void GrowthWatch::add(std::size_t repetition, const std::vector<Growth>& growth) {
  calls_ = repetition + 1;
  std::vector<Growth> still_growing;
  for (Growth more : growth) {
    const auto before = std::ranges::find(totals_, more.resource, &Growth::resource);
    if (repetition > 0 && before == totals_.end()) continue;
    if (repetition > 0) more.amount += before->amount;
    still_growing.push_back(std::move(more));
  }
  totals_ = std::move(still_growing);
}

std::vector<std::string> GrowthWatch::growing() const {
  std::vector<std::string> resources;
  std::ranges::transform(totals_, std::back_inserter(resources), &Growth::resource);
  return resources;
}

std::vector<Symptom> GrowthWatch::leaks() const {
  std::vector<Symptom> symptoms;
  if (calls_ < min_calls_to_show_a_leak) return symptoms;
  for (const Growth& total : totals_) {
    symptoms.push_back(
        {.cause = Cause::resource_leak,
         .message = fmt::format("leaked {} in {}: it held more after every one",
                                counted(total.amount, total.resource), counted(calls_, "call")),
         .severity = Severity::warning,
         .notes = {"the last of them came from " + source_line(locate_call(total.made_at))},
         .error_kind = total.resource});
  }
  return symptoms;
}

}  // namespace lockstep
