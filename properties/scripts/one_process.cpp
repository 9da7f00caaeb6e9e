#include "properties/scripts/one_process.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "properties/scripts/samples.hpp"

namespace lockstep::script {
namespace {

using Passes = std::vector<const MicroBatch*>;

Passes passes_of(const Record& record, std::size_t step) {
  Passes passes;
  for (const MicroBatch& pass : record.steps[step].micro_batches) passes.push_back(&pass);
  return passes;
}

Passes passes_of(const Ranks& ranks, std::size_t step) {
  Passes passes;
  for (const Record& rank : ranks) std::ranges::copy(passes_of(rank, step), back_inserter(passes));
  return passes;
}

template <class Number>
Number sum_of(const Passes& passes, Number MicroBatch::*member) {
  Number sum = 0;
  for (const MicroBatch* pass : passes) sum += pass->*member;
  return sum;
}

std::vector<std::string> sorted_rows(const Passes& passes) {
  std::vector<std::string> rows;
  for (const MicroBatch* pass : passes) std::ranges::copy(pass->row_digests, back_inserter(rows));
  std::ranges::sort(rows);
  return rows;
}

bool is_near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

bool have_one_factor(const Passes& theirs, const Passes& ours) {
  const auto is_same = [&](const MicroBatch* pass) {
    return is_near(pass->factor, ours[0]->factor);
  };
  return std::ranges::all_of(theirs, is_same) && std::ranges::all_of(ours, is_same);
}

/// The script does not know that its data was swapped, so a count that it takes is of other data.
bool scales_by_a_count(const Passes& theirs, const Passes& ours) {
  const auto by_hand = [](const MicroBatch* pass) { return pass->normalised_by_hand; };
  return std::ranges::any_of(theirs, by_hand) || std::ranges::any_of(ours, by_hand) ||
         !(is_near(sum_of(ours, &MicroBatch::factor), 1) || have_one_factor(theirs, ours));
}

/// A script may take its mean as a sum over the batch size on its command line. That stays the same
/// when its batches are made larger, so the mean comes out too large.
bool divides_by_own_batch_size(const Passes& theirs, const Passes& ours) {
  const MicroBatch& first = *theirs[0];
  const auto divides_by = [&](std::size_t count) {
    const double product = first.factor * static_cast<double>(count);
    return is_near(product, 1) || is_near(product * static_cast<double>(ours.size()), 1);
  };
  return first.normalised_by_hand && have_one_factor(theirs, ours) && ours[0]->rows > first.rows &&
         (divides_by(first.rows) || divides_by(first.tokens));
}

std::string why_no_step(const Record& record) {
  if (record.state != Record::State::failed)
    return record.state == Record::State::running ? "the script stalls in a world of one"
                                                  : "the script ends sooner in a world of one";
  const std::vector<std::string> lines = split(record.failure, '\n');
  // The exception follows the last frame of the traceback, whose lines are indented.
  const auto frame = std::find_if(lines.rbegin(), lines.rend(),
                                  [](const std::string& line) { return line.starts_with("  "); });
  const bool has_frames = frame != lines.rend() && frame != lines.rbegin();
  return "the script fails in a world of one: " + (has_frames ? *frame.base() : record.failure);
}

bool has_first_step(const OneProcess& one) {
  return !one.record.steps.empty() && !one.record.steps[0].micro_batches.empty();
}

}  // namespace

const Spellings& spellings(Feed) {
  static const Spellings known{"feed", {"samples", "own", "arguments"}};
  return known;
}

std::string why_unlike(const Ranks& ranks, const OneProcess& one, std::size_t step) {
  const Record& record = one.record;
  if (step >= record.steps.size() || !record.steps[step].update) return why_no_step(record);
  for (const Parameter& theirs : ranks[0].parameters) {
    const auto ours = std::ranges::find(record.parameters, theirs.name, &Parameter::name);
    if (ours == record.parameters.end() || ours->elements != theirs.elements)
      return fmt::format("in a world of one, {} is missing or has another size", theirs.name);
  }
  if (record.steps[step].other_weights) return "one process could not be given the ranks' weights";

  const Passes theirs = passes_of(ranks, step);
  const Passes ours = passes_of(record, step);
  if (theirs.empty() || ours.empty()) return "the step has no backward pass";
  const std::size_t rows = sum_of(ours, &MicroBatch::rows);
  const char* const other_data = "one process could not be given the ranks' samples";
  if (one.order.feed == Feed::own)
    return rows > 0 && sorted_rows(ours) == sorted_rows(theirs) ? "" : other_data;
  if (one.order.feed == Feed::arguments && scales_by_a_count(theirs, ours)) {
    return "the script scales its loss by a number that may be counted from its data, and has no "
           "DataLoader through which one process could be given the ranks' samples";
  }
  if (std::string uneven = describe_uneven_loaders(ranks, step);
      !uneven.empty() && one.order.feed == Feed::samples)
    return uneven;
  // A model's first dimension need not be the batch, and a larger batch may be padded further.
  const std::size_t in_each = one.order.merged * ranks.size() / one.order.sources;
  const bool has_all =
      (rows == sum_of(theirs, &MicroBatch::rows) || ours.size() * in_each == theirs.size()) &&
      sum_of(ours, &MicroBatch::elements) >= sum_of(theirs, &MicroBatch::elements);
  return has_all ? "" : other_data;
}

bool is_of_use(const Ranks& ranks, const OneProcess& one) {
  // The first step may hold a warm-up on other data.
  return why_unlike(ranks, one, 0).empty() ||
         (one.order.steps > 1 && why_unlike(ranks, one, 1).empty());
}

std::optional<Order> next_order(const Ranks& ranks, const std::vector<OneProcess>& runs,
                                std::size_t steps, double gradient_scale) {
  const Passes theirs = passes_of(ranks, 0);
  if (theirs.empty()) return std::nullopt;
  const std::size_t world = ranks.size();
  if (!runs.empty() && is_of_use(ranks, runs.back())) {
    Order order = runs.back().order;
    const Passes ours = passes_of(runs.back().record, 0);
    if (order.feed != Feed::samples || order.gradient_scale != gradient_scale || ours.empty() ||
        !divides_by_own_batch_size(theirs, ours))
      return std::nullopt;
    order.gradient_scale *=
        static_cast<double>(theirs[0]->rows) / static_cast<double>(ours[0]->rows);
    return order;
  }

  std::size_t merged = world;
  for (const OneProcess& run : runs) {
    if (!has_first_step(run) || !run.record.steps[0].update) continue;
    const std::size_t own = run.record.steps[0].micro_batches.size();
    if (theirs.size() % own == 0 && world % (theirs.size() / own) == 0)
      merged = theirs.size() / own;
  }
  std::vector<Order> orders;
  const auto has_epoch = [](const MicroBatch* pass) { return !pass->epoch.empty(); };
  if (std::ranges::any_of(theirs, has_epoch)) {
    const bool sliced = slices_batches_by_hand(ranks);
    orders.push_back(
        {Feed::samples, steps, sliced ? 1 : world, sliced ? 1 : merged, gradient_scale});
  }
  orders.push_back({Feed::own, steps, world, world, gradient_scale});
  if (std::ranges::all_of(theirs, [](const MicroBatch* pass) { return pass->forwards == 1; }))
    orders.push_back({Feed::arguments, steps, world, merged, gradient_scale});
  for (const Order& order : orders) {
    if (std::ranges::find(runs, order, &OneProcess::order) == runs.end()) return order;
  }
  return std::nullopt;
}

}  // namespace lockstep::script
