#include "harness/output/text/training_summary.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/quality_text.hpp"
#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

std::string or_unknown(std::optional<std::uint64_t> number) {
  return number ? with_commas(*number) : "unknown";
}

}  // namespace

TrainingSummary::TrainingSummary(const TrainingRun& run, const BatchPlan& plan,
                                 const TrainingJudge& judge, int ranks, std::vector<double> losses,
                                 bool is_timed)
    : run_(run),
      plan_(plan),
      judge_(judge),
      ranks_(static_cast<std::size_t>(ranks)),
      losses_(std::move(losses)),
      is_timed_(is_timed) {}

void TrainingSummary::add(const std::vector<StepReport>& reports) {
  losses_.push_back(reports[0].loss);
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const StepReport& report = reports[i];
    Rank& rank = ranks_[i];
    rank.last = {.payload = report.payload,
                 .bookkeeping = report.bookkeeping,
                 .overlapped_buckets = report.overlapped_buckets,
                 .resting_bytes = report.resting_bytes,
                 .peak_weight_bytes = report.peak_weight_bytes,
                 .timeline = report.timeline};
    rank.rows += report.rows.size();
    rank.seconds.push_back(report.seconds);
    rank.working_seconds.push_back(report.seconds - report.waiting_seconds);
  }
}

std::size_t TrainingSummary::micro_batch_rows() const {
  return (plan_.largest_shard() + run_.settings.accumulate - 1) / run_.settings.accumulate;
}

std::string TrainingSummary::heading() const {
  const Job& job = run_.job;
  const Model model(job.model);
  const std::size_t buckets =
      lay_out_buckets(job, model, run_.settings, static_cast<int>(ranks_.size())).size();
  const bool even =
      micro_batch_rows() * run_.settings.accumulate * ranks_.size() == plan_.largest_batch();
  return fmt::format(
      "  {} of {} in {}, {}{}; {}, learning rate {:g}; {}\n  effective batch {} {} micro-batch {} "
      "x {} x {}",
      name_of(job.model.kind), counted(model.count, "parameter"), counted(buckets, "bucket"),
      name_of(job.compute_dtype()),
      job.dtype == job.compute_dtype() ? "" : " with " + name_of(job.dtype) + " on the wire",
      name_of(job.optimizer.kind), job.optimizer.lr, counted(plan_.steps(), "step"),
      plan_.largest_batch(), even ? "=" : "in unequal parts, at most", micro_batch_rows(),
      counted(run_.settings.accumulate, "accumulation step"), counted(ranks_.size(), "rank"));
}

std::optional<std::size_t> TrainingSummary::straggler() const {
  if (!is_timed_ || ranks_[0].seconds.empty()) return std::nullopt;
  std::vector<double> times;
  times.reserve(ranks_.size());
  for (const Rank& rank : ranks_) times.push_back(median(rank.working_seconds));
  const auto slowest =
      static_cast<std::size_t>(std::max_element(times.begin(), times.end()) - times.begin());
  const double time = times[slowest];
  times.erase(times.begin() + static_cast<std::ptrdiff_t>(slowest));
  // The extra millisecond keeps the operating system's scheduling noise from naming a straggler.
  if (times.empty() || time < 1.5 * median(times) + 1e-3) return std::nullopt;
  return slowest;
}

std::pair<std::string, double> TrainingSummary::ring_formula() const {
  const Settings& settings = run_.settings;
  const auto world = static_cast<double>(ranks_.size());
  const auto k = static_cast<double>(settings.accumulate);
  const double pass = (world - 1) / world * static_cast<double>(run_.job.weights.size());
  if (settings.shards_weights()) return {"3k(W-1)/W S", 3 * k * pass};
  if (settings.shards_gradients()) return {"(k+1)(W-1)/W S", (k + 1) * pass};
  return {"2(W-1)/W S", 2 * pass};
}

Qualities TrainingSummary::quality() const {
  if (!shows_quality_ || judge_.gradient_errors.elements == 0) return {};
  Quality measured{judge_.gradient_errors};
  // The weights that some strategies gather are not compressed, so only ddp is like one all-reduce.
  if (ranks_.size() > 1 && ranks_[0].last.payload.sent_bytes && !run_.settings.shards_optimizer()) {
    std::vector<std::uint64_t> sent;
    sent.reserve(ranks_.size());
    for (const Rank& rank : ranks_) sent.push_back(rank.last.payload.sent_bytes.value_or(0));
    measured.ring_ratio = ring_ratio(sent, run_.job.weights.size() * size_of(run_.job.dtype));
  }
  return {{{static_cast<int>(ranks_.size()), run_.job.dtype}, measured}};
}

std::string TrainingSummary::describe_compression() const {
  if (!run_.settings.lossy) return "";
  return "  gradients " + joined(quality_lines(*run_.settings.lossy, quality()), "\n  ") +
         "\n  counts, the loss, and weights that would need a sum go round the target, uncounted\n";
}

std::string TrainingSummary::figures() const {
  if (ranks_[0].seconds.empty()) return "";
  Table table{{"  rank", "rows", "sent elements", "sent bytes", "by formula", "held",
               "peak weights", "step", "working"}};
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const Rank& rank = ranks_[i];
    table.push_back({fmt::format("  {}", i), with_commas(rank.rows),
                     or_unknown(rank.last.payload.sent_elements),
                     or_unknown(rank.last.payload.sent_bytes),
                     or_unknown(judge_.claimed_bytes(static_cast<int>(i))),
                     byte_size(rank.last.resting_bytes), byte_size(rank.last.peak_weight_bytes),
                     fmt::format("{:.2f} ms", median(rank.seconds) * 1e3),
                     fmt::format("{:.2f} ms{}", median(rank.working_seconds) * 1e3,
                                 straggler() == i ? "  <- straggler" : "")});
  }
  // The last two columns are the times.
  for (auto& row : table) row.resize(row.size() - (is_timed_ ? 0 : 2));
  const StepReport& first = ranks_[0].last;
  const auto [formula, elements] = ring_formula();
  return fmt::format(
      "  distance from one process: gradients {:.3g}, final weights {:.3g}; between replicas "
      "{:.3g}\n"
      "  in each step: {}, {} started during the backward pass, and {} for counts and the loss\n"
      "  a ring sends {} = {:g} elements per rank and step\n{}\n{}",
      judge_.gradient_error, judge_.parameter_error, judge_.replica_difference,
      counted(first.payload.collectives, "collective"), first.overlapped_buckets,
      first.bookkeeping.collectives, formula, elements, describe_compression(),
      format_table(table));
}

void TrainingSummary::add_to(Json& document) const {
  const Settings& settings = run_.settings;
  document.update({{"ranks", ranks_.size()},
                   {"strategy", name_of(settings.strategy)},
                   {"dtype", name_of(run_.job.dtype)},
                   {"parameters", run_.job.weights.size()},
                   {"learning_rate", run_.job.optimizer.lr},
                   {"effective_batch", plan_.largest_batch()},
                   {"micro_batch", micro_batch_rows()},
                   {"accumulate", settings.accumulate},
                   {"steps", plan_.steps()},
                   {"first_step", run_.start.step},
                   {"loss", losses_}});
  if (settings.lossy) {
    document["lossy"] = lossy_to_json(*settings.lossy, quality());
    // After a resume, the exact run starts from the checkpoint too.
    document["exact_loss"] = std::vector<Json>(run_.start.step);
    for (const double loss : judge_.exact_losses) document["exact_loss"].push_back(loss);
  }
  const bool ran = !ranks_[0].seconds.empty();
  const auto if_run = [&](const Json& value) { return ran ? value : Json(); };
  const auto by_rank = [&](const char* key, auto figure) {
    document[key] = Json::array();
    for (const Rank& rank : ranks_) document[key].push_back(ran ? Json(figure(rank)) : Json());
  };
  document["gradient_error"] = if_run(judge_.gradient_error);
  document["parameter_error"] = if_run(judge_.parameter_error);
  document["replica_difference"] = if_run(judge_.replica_difference);
  by_rank("sent_elements", [](const Rank& r) { return or_null(r.last.payload.sent_elements); });
  by_rank("sent_bytes", [](const Rank& r) { return or_null(r.last.payload.sent_bytes); });
  by_rank("formula_bytes", [&](const Rank& r) {
    return or_null(judge_.claimed_bytes(static_cast<int>(&r - ranks_.data())));
  });
  by_rank("bookkeeping_bytes",
          [](const Rank& r) { return or_null(r.last.bookkeeping.sent_bytes); });
  by_rank("rows", [](const Rank& r) { return r.rows; });
  by_rank("held_bytes", [](const Rank& r) { return r.last.resting_bytes; });
  by_rank("peak_weight_bytes", [](const Rank& r) { return r.last.peak_weight_bytes; });
  const auto if_timed = [&](const Json& value) { return is_timed_ ? value : Json(); };
  by_rank("step_seconds", [&](const Rank& r) { return if_timed(median(r.seconds)); });
  by_rank("working_seconds", [&](const Rank& r) { return if_timed(median(r.working_seconds)); });
  by_rank("timeline", [&](const Rank& r) {
    Json phases = Json::array();
    for (const Phase& phase : r.last.timeline)
      phases.push_back(
          {{"phase", name_of(phase.kind)}, {"start", phase.start}, {"end", phase.end}});
    return if_timed(phases);
  });
  document["collectives_per_step"] = if_run(ranks_[0].last.payload.collectives);
  document["overlapped_buckets"] = if_run(ranks_[0].last.overlapped_buckets);
  document["straggler"] = or_null(straggler());
}

}  // namespace lockstep
