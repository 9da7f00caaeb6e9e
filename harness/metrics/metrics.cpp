#include "harness/metrics/metrics.hpp"

#include <array>
#include <cfloat>

#include "collectives/support/time_text.hpp"
#include "harness/results/quality_file.hpp"
#include "harness/results/speed_file.hpp"
#include "properties/scripts/verdict.hpp"

namespace lockstep {
namespace {

double finite_number(const JsonField& field) { return field.number(-DBL_MAX, DBL_MAX); }

/// Reads a list of numbers, and skips the nulls that stand for unknown figures.
std::vector<double> known_numbers(const JsonField& list) {
  std::vector<double> numbers;
  for (const JsonField& item : list.items()) {
    if (!item.is_null()) numbers.push_back(finite_number(item));
  }
  return numbers;
}

double largest(const std::vector<double>& values) {
  return *std::max_element(values.begin(), values.end());
}

std::time_t read_timestamp(const JsonField& field) {
  const auto time = parse_time(field.text());
  if (!time) field.fail("expected a time such as 2026-01-31T08:00:00Z");
  return *time;
}

/// Labels the result of a check or a training run if it came from simulated GPUs.
Labels with_simulated_label(const JsonField& result, Labels labels) {
  if (const auto simulated = result.find("simulated"); simulated && simulated->boolean())
    labels["simulated"] = "true";
  return labels;
}

Labels labels_of(const QualityRow& row) {
  return {{"ranks", std::to_string(row.ranks)}, {"dtype", name_of(row.dtype)}};
}

Labels labels_of(const Measurement& m) {
  return {{"bytes", std::to_string(m.bytes)},
          {"placement", m.in_place ? "in-place" : "out-of-place"}};
}

/// Adds samples to one group.
struct GroupWriter {
  MetricGroup& group;

  void add(const std::string& name, std::optional<double> value, Labels labels = {}) const {
    if (value) group.samples.push_back({"lockstep_" + name, std::move(labels), *value});
  }

  void add_verdict(Status verdict) const {
    for (const Status any : every<Status>())
      add("verdict", any == verdict ? 1 : 0, {{"verdict", name_of(any)}});
  }

  void add_findings(const JsonField& findings) const {
    std::map<std::pair<Property, Severity>, double> counts;
    for (const JsonField& finding : findings.items()) {
      if (const auto known = finding.find("known"); known && known->boolean()) continue;
      ++counts[{finding["property"].choice<Property>(), finding["severity"].choice<Severity>()}];
    }
    for (const Property property : every<Property>()) {
      for (const Severity severity : every<Severity>()) {
        add("findings", counts[{property, severity}],
            {{"property", name_of(property)}, {"severity", name_of(severity)}});
      }
    }
  }

  void add_quality(const QualityRow& row, const Labels& labels) const {
    add("lossy_error_bound_ratio", row.worst_error_share, labels);
    add("lossy_signal_to_noise_decibels", row.snr_db, labels);
    add("lossy_bias_ratio", row.bias, labels);
    add("lossy_bias_toward_zero_ratio", row.bias_toward_zero, labels);
    add("lossy_sent_ring_ratio", row.ring_ratio, labels);
  }

  void add_straggler(const std::vector<double>& working, const Labels& labels) const {
    if (working.empty() || mean(working) <= 0) return;
    const auto slowest = std::max_element(working.begin(), working.end());
    add("training_straggler_ratio", *slowest / mean(working), labels);
    add("training_slowest_rank", static_cast<double>(slowest - working.begin()), labels);
  }
};

/// Converts one results file to groups of metrics.
class MetricsBuilder {
 public:
  MetricsBuilder(const JsonField& document, const Labels& given, const Revision& revision)
      : document_(document),
        kind_(document["kind"].text()),
        time_(read_timestamp(document["time"])),
        revision_(revision.or_else(Revision::read(document))) {
    if (const auto stored = document.find("labels")) {
      for (const std::string& name : stored->keys()) {
        const std::string value = (*stored)[name].text();
        try {
          add_label(labels_, std::string(name).append("=").append(value));
        } catch (const UsageError& error) {
          stored->fail(error.what());
        }
      }
    }
    for (const auto& [name, value] : given) labels_[name] = value;
    // Prometheus treats an empty label as absent, so one must not distinguish two groups here.
    std::erase_if(labels_, [](const auto& label) { return label.second.empty(); });
  }

  std::vector<MetricGroup> run() {
    if (kind_ == "train") {
      document_.find("script") ? add_script() : add_train();
    } else if (kind_ == "bench" || kind_ == "import") {
      const SpeedResults results = read_speed(document_);
      add_sweeps(results);
      add_training(results.training);
      for (const JsonField& target : document_.items_of("targets")) add_bench_quality(target);
    } else {
      for (const JsonField& target : document_["targets"].items()) add_target(target);
    }
    for (MetricGroup& group : groups_) add_time_and_revision({group});
    return std::move(groups_);
  }

 private:
  Labels labels_for(const std::string& target, Labels labels, const std::string& host = "") const {
    labels.insert(labels_.begin(), labels_.end());
    labels.insert({{"kind", kind_}, {"target", printable(target)}});
    labels.try_emplace("runner", host.empty() ? default_runner() : host);
    return labels;
  }

  GroupWriter start_group(Labels labels) {
    return {groups_.emplace_back(MetricGroup{std::move(labels), time_})};
  }

  /// The commit is a label of this one metric, so that no other gets a new series for each commit.
  void add_time_and_revision(const GroupWriter& out) const {
    out.add("run_timestamp_seconds", static_cast<double>(out.group.time));
    Labels labels{{"commit", revision_.commit}, {"branch", revision_.branch}};
    std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
    if (labels.empty()) return;
    // A Pushgateway would put the group's own label in the place of such a one.
    for (const auto& [name, value] : out.group.labels) labels.erase(name);
    out.add("run_info", 1, labels);
  }

  void add_target(const JsonField& target) {
    const GroupWriter out =
        start_group(labels_for(target["target"].text(), with_simulated_label(target, {})));
    out.add_verdict(target["verdict"].choice<Status>());
    out.add("cases", finite_number(target["cases"]));
    out.add("skipped_cases", finite_number(target["skipped_cases"]));
    out.add("run_duration_seconds", finite_number(target["seconds"]));
    out.add_findings(target["findings"]);
    for (const std::string& property : names_of(every<Property>())) {
      const auto tally = target["properties"].find(property);
      if (!tally) continue;
      const double failed = finite_number((*tally)["failed"]);
      for (const auto& [outcome, cases] :
           {std::pair{"held", finite_number((*tally)["cases"]) - failed},
            {"failed", failed},
            {"skipped", finite_number((*tally)["skipped"])}}) {
        out.add("property_cases", cases, {{"property", property}, {"outcome", outcome}});
      }
    }
    for (const QualityRow& row : read_quality(target)) out.add_quality(row, labels_of(row));
    for (const JsonField& sample : target["traffic"].items()) {
      const std::vector<double> sent = known_numbers(sample["sent_bytes"]);
      if (sent.size() < 2) continue;
      const Labels world{{"ranks", std::to_string(sent.size())}};
      const double ring = bus_factor("all_reduce", static_cast<int>(sent.size())) *
                          sample["bytes"].number(1, DBL_MAX);
      out.add("traffic_sent_bytes", largest(sent), world);
      out.add("traffic_ring_ratio", largest(sent) / ring, world);
    }
  }

  /// A benchmark's quality is not that of any one sweep, so each world gets a group of its own.
  void add_bench_quality(const JsonField& target) {
    for (const QualityRow& row : read_quality(target))
      start_group(labels_for(target["target"].text(), labels_of(row))).add_quality(row, {});
  }

  void add_train() {
    const Labels what{{"ranks", std::to_string(document_["ranks"].integer(1, INT32_MAX))},
                      {"strategy", name_of(document_["strategy"].choice<Strategy>())}};
    const GroupWriter out =
        start_group(labels_for(document_["target"].text(), with_simulated_label(document_, what)));
    const auto verdict = document_["verdict"].choice<Status>();
    out.add_verdict(verdict);
    out.add_findings(document_["findings"]);
    for (const std::string name : {"gradient_error", "parameter_error", "replica_difference"}) {
      if (const auto field = document_.find(name))
        out.add("training_" + name, finite_number(*field));
    }
    for (const std::string name : {"loss", "exact_loss"}) {
      const auto field = document_.find(name);
      if (const auto losses = field ? known_numbers(*field) : std::vector<double>();
          !losses.empty())
        out.add("training_" + name, losses.back());
    }
    for (const QualityRow& row : read_quality(document_))
      out.add_quality(row, {{"dtype", name_of(row.dtype)}});
    if (const auto sent = known_numbers(document_["sent_bytes"]); !sent.empty())
      out.add("training_sent_bytes", largest(sent));
    const std::vector<double> steps = known_numbers(document_["step_seconds"]);
    if (verdict != Status::pass || steps.empty()) return;
    out.add("training_step_seconds", largest(steps));
    out.add_straggler(known_numbers(document_["working_seconds"]), {});
  }

  void add_script() {
    const Labels what{{"ranks", std::to_string(document_["ranks"].integer(1, INT32_MAX))},
                      {"strategy", "script"}};
    const GroupWriter out = start_group(labels_for(document_["target"].text(), what));
    out.add_verdict(document_["verdict"].choice<Status>());
    out.add("run_duration_seconds", finite_number(document_["seconds"]));
    out.add_findings(document_["findings"]);
    std::map<Property, std::array<double, 3>> checks;
    for (const JsonField& check : document_["checks"].items()) {
      ++checks[check["property"].choice<Property>()].at(
          static_cast<std::size_t>(check["outcome"].choice<script::Check::Outcome>()));
    }
    constexpr std::array outcomes{"held", "failed", "skipped"};
    for (const auto& [property, counts] : checks) {
      for (std::size_t i = 0; i < outcomes.size(); ++i)
        out.add("property_cases", counts.at(i),
                {{"property", name_of(property)}, {"outcome", outcomes.at(i)}});
    }
    if (const auto error = document_.find("gradient_relative_error"))
      out.add("training_gradient_error_ratio", finite_number(*error));
    if (const auto reduced = document_.find("reduced_elements")) {
      out.add("training_reduced_parameters_ratio",
              finite_number(*reduced) / document_["parameters"].number(1, DBL_MAX));
    }
  }

  void add_sweeps(const SpeedResults& results) {
    const std::vector<Speedup> ratios = speedups(results);
    // Imported sweeps with the same labels and the same time are treated as repetitions.
    std::map<std::pair<Labels, std::time_t>, std::vector<const Sweep*>> runs;
    for (const Sweep& sweep : results.sweeps) {
      Labels what{{"collective", sweep.collective},
                  {"ranks", std::to_string(sweep.ranks)},
                  {"dtype", sweep.dtype},
                  {"op", sweep.op}};
      if (sweep.root) what["root"] = std::to_string(*sweep.root);
      if (!sweep.flags.empty()) what["flags"] = sweep.flags;
      runs[{labels_for(sweep.target, what, sweep.machine.host),
            parse_time(sweep.time).value_or(time_)}]
          .push_back(&sweep);
    }
    for (const auto& [key, same] : runs) {
      const GroupWriter out = start_group(key.first);
      out.group.time = key.second;
      Status verdict = Status::pass;
      for (const Sweep* sweep : same) {
        if (verdict != Status::fail && sweep->verdict != Status::pass) verdict = sweep->verdict;
      }
      out.add_verdict(verdict);
      if (verdict == Status::fail) continue;
      add_speeds(out, same);
      for (const Speedup& speedup : ratios) {
        if (speedup.first == same[0]) add_speedup(out, speedup);
      }
    }
  }

  static void add_speedup(const GroupWriter& out, const Speedup& speedup) {
    for (const Speedup::AtSize& size : speedup.sizes) {
      Labels labels = labels_of(*size.ours);
      labels["versus"] = speedup.other->target;
      out.add("collective_speedup_ratio", size.ratio, labels);
    }
  }

  static void add_speeds(const GroupWriter& out, const std::vector<const Sweep*>& sweeps) {
    const Sweep& first = *sweeps[0];
    out.add("oversubscribed", first.machine.oversubscribed ? 1 : 0);
    out.add("collective_time_info", 1, {{"over_ranks", name_of(first.over_ranks)}});
    out.add("link_bandwidth_bytes_per_second", first.link_bandwidth);
    if (const auto fit = first.fit()) {
      out.add("fitted_latency_seconds", fit->latency);
      out.add("fitted_bandwidth_bytes_per_second", fit->bandwidth);
    }
    std::map<std::pair<std::uint64_t, bool>, std::vector<const Measurement*>> rows;
    for (const Sweep* sweep : sweeps) {
      for (const Measurement& m : sweep->measurements) rows[{m.bytes, m.in_place}].push_back(&m);
    }
    for (auto& [key, same] : rows) {
      std::sort(same.begin(), same.end(), [](auto* a, auto* b) { return a->seconds < b->seconds; });
      const Measurement& m = *same[same.size() / 2];
      const Labels at = labels_of(m);
      out.add("collective_latency_seconds", m.seconds, at);
      out.add("collective_latency_p99_seconds", m.p99, at);
      out.add("collective_algorithm_bandwidth_bytes_per_second", m.algbw, at);
      out.add("collective_bus_bandwidth_bytes_per_second", m.busbw, at);
      if (m.sent_bytes) out.add("collective_sent_bytes", static_cast<double>(*m.sent_bytes), at);
      if (first.link_bandwidth)
        out.add("collective_efficiency_ratio", m.busbw / *first.link_bandwidth, at);
    }
  }

  void add_training(const std::vector<TrainingMeasurement>& all) {
    std::map<Labels, std::vector<const TrainingMeasurement*>> runs;
    for (const TrainingMeasurement& m : all) {
      runs[labels_for(m.target, {{"ranks", std::to_string(m.ranks)}, {"strategy", m.strategy}})]
          .push_back(&m);
    }
    for (const auto& [labels, same] : runs) {
      const GroupWriter out = start_group(labels);
      const auto worst = std::find_if(same.begin(), same.end(),
                                      [](auto* m) { return m->verdict != Status::pass; });
      out.add_verdict(worst == same.end() ? Status::pass : (*worst)->verdict);
      out.add("oversubscribed", same[0]->machine.oversubscribed ? 1 : 0);
      for (const TrainingMeasurement* m : same) {
        if (m->verdict != Status::pass) continue;
        const Labels at{{"study", m->study},
                        {"accumulate", std::to_string(m->accumulate)},
                        {"bucket_bytes", std::to_string(m->bucket_bytes)}};
        out.add("training_step_seconds", m->seconds, at);
        out.add("training_scaling_efficiency_ratio", m->efficiency, at);
        out.add("training_overlap_hidden_ratio", m->hidden_share, at);
        if (m->study == "weak") out.add_straggler(m->working_seconds, at);
      }
    }
  }

  const JsonField& document_;
  std::string kind_;
  std::time_t time_;
  Revision revision_;
  Labels labels_;
  std::vector<MetricGroup> groups_;
};

}  // namespace

std::vector<MetricGroup> metrics_of(const JsonField& document, const Labels& labels,
                                    const Revision& revision) {
  require_kind(document, {"check", "prove", "train", "bench", "import"});
  return MetricsBuilder(document, labels, revision).run();
}

std::vector<MetricGroup> newest_groups(std::vector<MetricGroup> groups) {
  std::map<Labels, MetricGroup> newest;
  for (MetricGroup& group : groups) {
    MetricGroup& kept = newest[group.labels];
    if (kept.labels.empty() || group.time >= kept.time) kept = std::move(group);
  }
  groups.clear();
  for (auto& [labels, group] : newest) groups.push_back(std::move(group));
  return groups;
}

}  // namespace lockstep
