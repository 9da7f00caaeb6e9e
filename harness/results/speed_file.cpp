#include "harness/results/speed_file.hpp"

#include <map>

#include <nlohmann/json.hpp>

namespace lockstep {
namespace {

// A file with a value beyond these limits is refused.
constexpr double min_stored_seconds = 1e-12;
constexpr double max_stored_seconds = 1e9;
constexpr double max_stored_bandwidth = 1e30;
constexpr int max_stored_ranks = 1 << 24;

Json identity_of(const Sweep& sweep) {
  Json json{{"target", sweep.target},
            {"collective", sweep.collective},
            {"ranks", sweep.ranks},
            {"dtype", sweep.dtype},
            {"op", sweep.op}};
  if (sweep.root) json["root"] = *sweep.root;
  if (!sweep.flags.empty()) json["flags"] = sweep.flags;
  return json;
}

Json to_json(const Interval& interval) {
  return {{"low", interval.low}, {"high", interval.high}, {"confidence", interval.confidence}};
}

Json to_json(const Machine& machine) {
  Json json{{"hardware", machine.hardware}, {"oversubscribed", machine.oversubscribed}};
  if (!machine.host.empty()) json["host"] = machine.host;
  return json;
}

void add_probes(Json& json, const std::vector<MachineProbe>& probes) {
  for (const MachineProbe& probe : probes) {
    json["controls"]["hop_seconds"].push_back(probe.hop_seconds);
    json["controls"]["compute_seconds"].push_back(probe.compute_seconds);
    if (probe.memory_seconds > 0)
      json["controls"]["memory_seconds"].push_back(probe.memory_seconds);
  }
}

Json to_json(const Sweep& sweep) {
  Json json = identity_of(sweep);
  json.update({{"verdict", name_of(sweep.verdict)},
               {"complete", sweep.complete},
               {"over_ranks", name_of(sweep.over_ranks)}});
  json.update(to_json(sweep.machine));
  if (!sweep.source.empty()) json.update({{"source", sweep.source}, {"time", sweep.time}});
  if (sweep.link_bandwidth)
    json["link"] = {{"bandwidth", *sweep.link_bandwidth}, {"source", sweep.link_source}};
  if (const auto fit = sweep.verdict == Status::fail ? std::nullopt : sweep.fit()) {
    json["fit"] = {{"latency", fit->latency},
                   {"bandwidth", fit->bandwidth},
                   {"worst_error", fit->worst_error}};
  }
  return json;
}

Json to_json(const Sweep& sweep, const Measurement& m) {
  Json json = identity_of(sweep);
  json.update({{"in_place", m.in_place},
               {"bytes", m.bytes},
               {"seconds", m.seconds},
               {"algbw", m.algbw},
               {"busbw", m.busbw},
               {"wrong", or_null(m.wrong)}});
  if (!m.samples.empty()) {
    json.update({{"samples", m.samples},
                 {"interval", to_json(interval_of_median(m.samples))},
                 {"oversubscribed", sweep.machine.oversubscribed}});
  }
  add_probes(json, m.probes);
  if (m.p99) json["p99"] = *m.p99;
  if (sweep.link_bandwidth) json["efficiency"] = m.busbw / *sweep.link_bandwidth;
  if (m.sent_bytes) json["sent_bytes"] = *m.sent_bytes;
  if (m.bare_seconds) json["bare_seconds"] = *m.bare_seconds;
  if (m.local_add_seconds) json["local_add_seconds"] = *m.local_add_seconds;
  if (m.line > 0) json.update({{"rounding", m.rounding}, {"line", m.line}});
  return json;
}

Json to_json(const TrainingMeasurement& m) {
  Json json{{"target", m.target},
            {"study", m.study},
            {"strategy", m.strategy},
            {"ranks", m.ranks},
            {"batch", m.batch},
            {"accumulate", m.accumulate},
            {"bucket_bytes", m.bucket_bytes},
            {"verdict", name_of(m.verdict)}};
  json.update(to_json(m.machine));
  if (m.verdict != Status::pass) return json;
  json.update({{"seconds", m.seconds},
               {"samples", m.samples},
               {"interval", to_json(interval_of_median(m.samples))},
               {"working_seconds", m.working_seconds},
               {"waiting_seconds", m.waiting_seconds},
               {"slowest_rank", m.slowest_rank()},
               {"efficiency", or_null(m.efficiency)},
               {"hidden_share", or_null(m.hidden_share)}});
  add_probes(json, m.probes);
  return json;
}

Json to_json(const Speedup& speedup) {
  Json json = identity_of(*speedup.first);
  json.update({{"versus", speedup.other->target},
               {"geometric_mean", speedup.geometric_mean},
               {"interval", to_json(speedup.interval)}});
  for (const auto& [ours, ratio, interval] : speedup.sizes) {
    json["sizes"].push_back({{"bytes", ours->bytes},
                             {"in_place", ours->in_place},
                             {"speedup", ratio},
                             {"interval", to_json(interval)}});
  }
  return json;
}

std::string text_or(const JsonField& object, const char* key, const std::string& otherwise = "") {
  const auto field = object.find(key);
  return field ? printable(field->text()) : otherwise;
}

std::optional<double> optional_number(const JsonField& object, const char* key, double least,
                                      double most) {
  const auto field = object.find(key);
  return field ? std::optional(field->number(least, most)) : std::nullopt;
}

std::vector<double> read_times(const JsonField& object, const char* key,
                               double least = min_stored_seconds) {
  std::vector<double> times;
  for (const JsonField& item : object.items_of(key))
    times.push_back(item.number(least, max_stored_seconds));
  return times;
}

/// Returns one probe for each sample, or none at all if the file's lists do not match the samples.
std::vector<MachineProbe> read_probes(const JsonField& object, std::size_t samples) {
  const auto field = object.find("controls");
  if (!field) return {};
  const std::vector<double> hops = read_times(*field, "hop_seconds");
  const std::vector<double> compute_times = read_times(*field, "compute_seconds");
  std::vector<double> reads = read_times(*field, "memory_seconds");
  reads.resize(samples);
  if (hops.size() != samples || compute_times.size() != samples) return {};
  std::vector<MachineProbe> probes(samples);
  for (std::size_t i = 0; i < samples; ++i) probes[i] = {hops[i], compute_times[i], reads[i]};
  return probes;
}

Machine read_machine(const JsonField& field) {
  const auto oversubscribed = field.find("oversubscribed");
  return {text_or(field, "hardware"), text_or(field, "host"),
          oversubscribed && oversubscribed->boolean()};
}

Sweep read_identity(const JsonField& field) {
  const auto root = field.find("root");
  return {.target = printable(field["target"].text()),
          .collective = usual_name_of(printable(field["collective"].text())),
          .ranks = field["ranks"].integer(1, max_stored_ranks),
          .dtype = printable(field["dtype"].text()),
          .op = text_or(field, "op", "none"),
          .root = root ? std::optional(root->integer(0, max_stored_ranks)) : std::nullopt,
          .flags = text_or(field, "flags")};
}

Sweep read_sweep(const JsonField& field, bool imported) {
  Sweep sweep = read_identity(field);
  // Files without this field hold our slowest rank's times, or the means of nccl-tests and OSU.
  if (imported) sweep.over_ranks = OverRanks::mean;
  if (const auto over = field.find("over_ranks")) sweep.over_ranks = over->choice<OverRanks>();
  sweep.verdict = field["verdict"].choice<Status>();
  sweep.complete = field["complete"].boolean();
  sweep.machine = read_machine(field);
  sweep.source = text_or(field, "source");
  sweep.time = text_or(field, "time");
  if (const auto link = field.find("link")) {
    sweep.link_bandwidth = (*link)["bandwidth"].number(1, max_stored_bandwidth);
    sweep.link_source = text_or(*link, "source");
  }
  return sweep;
}

void read_measurement(const JsonField& field, Sweep& sweep) {
  const std::uint64_t bytes = field["bytes"].whole(0, UINT64_MAX);
  Measurement& m =
      sweep.add(bytes, field["in_place"].boolean(),
                field["seconds"].number(bytes == 0 ? 0 : min_stored_seconds, max_stored_seconds));
  m.algbw = optional_number(field, "algbw", 0, max_stored_bandwidth).value_or(m.algbw);
  m.busbw = optional_number(field, "busbw", 0, max_stored_bandwidth).value_or(m.busbw);
  if (const auto wrong = field.find("wrong")) m.wrong = wrong->whole(0, UINT64_MAX);
  if (m.wrong.value_or(0) > 0) sweep.verdict = Status::fail;
  m.samples = read_times(field, "samples");
  m.probes = read_probes(field, m.samples.size());
  m.p99 = optional_number(field, "p99", 0, max_stored_seconds);
  if (const auto sent = field.find("sent_bytes")) m.sent_bytes = sent->whole(0, UINT64_MAX);
  m.rounding = optional_number(field, "rounding", 0, max_stored_seconds).value_or(0);
}

TrainingMeasurement read_training(const JsonField& field) {
  TrainingMeasurement m{.target = printable(field["target"].text()),
                        .study = printable(field["study"].text()),
                        .strategy = printable(field["strategy"].text()),
                        .ranks = field["ranks"].integer(1, max_stored_ranks),
                        .batch = field["batch"].whole(1, UINT64_MAX),
                        .accumulate = field["accumulate"].whole(1, UINT64_MAX),
                        .bucket_bytes = field["bucket_bytes"].whole(1, UINT64_MAX),
                        .verdict = field["verdict"].choice<Status>(),
                        .machine = read_machine(field)};
  if (m.verdict != Status::pass) return m;
  m.seconds = field["seconds"].number(min_stored_seconds, max_stored_seconds);
  m.samples = read_times(field, "samples");
  m.probes = read_probes(field, m.samples.size());
  m.working_seconds = read_times(field, "working_seconds", 0);
  m.waiting_seconds = field["waiting_seconds"].number(0, max_stored_seconds);
  m.efficiency = optional_number(field, "efficiency", 0, 1e6);
  m.hidden_share = optional_number(field, "hidden_share", 0, 1);
  return m;
}

}  // namespace

void add_to(Json& document, const SpeedResults& results) {
  document["measurements"] = Json::array();
  document["sweeps"] = Json::array();
  for (const Sweep& sweep : results.sweeps) {
    for (const Measurement& measurement : sweep.measurements) {
      Json json = to_json(sweep, measurement);
      json["sweep"] = document["sweeps"].size();
      document["measurements"].push_back(std::move(json));
    }
    document["sweeps"].push_back(to_json(sweep));
  }
  for (const Speedup& speedup : speedups(results)) document["speedups"].push_back(to_json(speedup));
  for (const TrainingMeasurement& m : results.training) document["training"].push_back(to_json(m));
  if (results.busy_cores) document["busy_cores"] = *results.busy_cores;
  document.update({{"warnings", results.warnings},
                   {"complete", results.is_complete()},
                   {"wrong", results.is_wrong()}});
}

SpeedResults read_speed(const JsonField& document) {
  SpeedResults results{.imported = document["kind"].text() == "import"};
  if (const auto complete = document.find("complete")) results.lost_runs = !complete->boolean();
  if (const auto wrong = document.find("wrong")) results.shows_wrong_results = wrong->boolean();
  results.busy_cores = optional_number(document, "busy_cores", 0, 1e6);
  const std::vector<JsonField> listed = document.items_of("sweeps");
  // Each measurement repeats its sweep's target, collective, world, type and operator. If those
  // differ from the sweep that it points to, as they may in an edited file, it goes in a new sweep.
  std::map<std::tuple<std::size_t, std::string, std::string>, std::size_t> sweep_indices;
  for (const JsonField& field : listed) {
    const std::size_t place = results.sweeps.size();
    const Sweep& sweep = results.sweeps.emplace_back(read_sweep(field, results.imported));
    sweep_indices[{place, sweep.target, sweep.describe()}] = place;
  }
  for (const JsonField& field : document["measurements"].items()) {
    Sweep own = read_identity(field);
    const auto number = field.find("sweep");
    const std::size_t index = number ? number->whole(0, SIZE_MAX) : SIZE_MAX;
    const auto [place, is_new] =
        sweep_indices.try_emplace({index, own.target, own.describe()}, results.sweeps.size());
    if (is_new) {
      if (results.imported) own.over_ranks = OverRanks::mean;
      if (index < listed.size()) own.machine = results.sweeps[index].machine;
      results.sweeps.push_back(std::move(own));
    }
    read_measurement(field, results.sweeps[place->second]);
  }
  for (const JsonField& field : document.items_of("training"))
    results.training.push_back(read_training(field));
  return results;
}

}  // namespace lockstep
