#include "properties/cases/case_file.hpp"

#include <nlohmann/json.hpp>

#include "collectives/core/mpi_reductions.hpp"
#include "collectives/prover/prover.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "trainers/files/job_file.hpp"
#include "trainers/job/batch_plan.hpp"
#include "trainers/model/model.hpp"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t max_case_calls = 100'000;
constexpr std::size_t max_case_executions = 10'000'000;
constexpr std::size_t max_call_bytes = std::size_t{64} << 30;
constexpr std::size_t max_buffer_offset = CallLimits::max_alignment;
constexpr std::size_t max_stride = 64;
constexpr std::size_t max_buckets = 64;

void add_lossy(Json& json, const std::optional<Lossy>& lossy) {
  if (lossy) json["lossy"] = spelling_of(*lossy);
  if (lossy && lossy->roundings > 0) json["roundings"] = lossy->roundings;
}

std::optional<Lossy> lossy_from_json(const JsonField& field) {
  const auto format = field.find("lossy");
  const auto roundings = field.find("roundings");
  if (roundings && !format) roundings->fail("needs a format in 'lossy'");
  if (!format) return std::nullopt;
  const std::string text = format->text();
  Lossy lossy;
  try {
    lossy = parse_lossy(text);
  } catch (const UsageError& error) {
    format->fail(error.what());
  }
  if (roundings) lossy.roundings = roundings->integer(1, Lossy::max_roundings);
  return lossy;
}

Nodes nodes_from_json(const JsonField& field, int ranks) {
  const std::string text = field.text();
  Nodes nodes;
  try {
    nodes = parse_nodes(text);
  } catch (const UsageError& error) {
    field.fail(error.what());
  }
  if (nodes.ranks() != ranks)
    field.fail("must hold all of the case's " + counted(static_cast<std::size_t>(ranks), "rank"));
  return nodes;
}

Json call_to_json(const Call& call) {
  Json json{{"collective", name_of(call.collective)}, {"dtype", name_of(call.type.dtype)}};
  if (!call.type.name.empty()) json["type_name"] = call.type.name;
  json.update({{"op", name_of(call.op)},
               {"count", call.count},
               {"in_place", call.in_place},
               {"inputs", name_of(call.family)},
               {"seed", call.seed}});
  const auto unless_zero = [&](const char* key, auto value) {
    if (value != decltype(value){}) json[key] = value;
  };
  unless_zero("root", call.root);
  unless_zero("first_column", call.first_column);
  if (call.group != Group::world) json["communicator"] = name_of(call.group);
  if (call.layout.edge != Edge::front) json["edge"] = name_of(call.layout.edge);
  unless_zero("input_offset", call.layout.input_offset);
  unless_zero("output_offset", call.layout.output_offset);
  unless_zero("read_only_input", call.layout.read_only_input);
  unless_zero("registered", call.layout.registered);
  if (call.layout.stride > 1) json["stride"] = call.layout.stride;
  if (call.layout.buckets > 1) json["buckets"] = call.layout.buckets;
  if (call.layout.in_flight > 1) json["in_flight"] = call.layout.in_flight;
  if (call.repeat > 1) json["repeat"] = call.repeat;
  unless_zero("late_rank", call.late_rank);
  unless_zero("late_microseconds", call.late_microseconds);
  unless_zero("graph", call.graph);
  unless_zero("machine_seed", call.machine_seed);
  unless_zero("dropped_assumption", static_cast<int>(call.dropped));
  add_lossy(json, call.lossy);
  if (call.exponent) json["exponent"] = *call.exponent;
  return json;
}

Call call_from_json(const JsonField& field, int ranks) {
  field.allow_only({"collective",   "dtype",         "type_name",
                    "op",           "count",         "in_place",
                    "inputs",       "seed",          "root",
                    "first_column", "communicator",  "edge",
                    "input_offset", "output_offset", "read_only_input",
                    "repeat",       "late_rank",     "late_microseconds",
                    "graph",        "machine_seed",  "dropped_assumption",
                    "lossy",        "roundings",     "exponent",
                    "stride",       "buckets",       "in_flight",
                    "registered"});
  Call call{.type = {field["dtype"].choice<DType>()},
            .count = field["count"].whole(0, max_call_bytes)};
  Layout& layout = call.layout;
  if (const auto f = field.find("collective")) call.collective = f->choice<Collective>();
  if (const auto f = field.find("type_name")) call.type.name = printable(f->text());
  if (const auto f = field.find("op")) call.op = f->choice<Op>();
  if (const auto f = field.find("in_place")) call.in_place = f->boolean();
  if (const auto f = field.find("inputs")) call.family = f->choice<Family>();
  if (const auto f = field.find("seed")) call.seed = f->whole(0, UINT64_MAX);
  if (const auto f = field.find("root")) call.root = f->integer(0, ranks - 1);
  if (const auto f = field.find("first_column")) call.first_column = f->whole(0, max_call_bytes);
  if (const auto f = field.find("communicator")) call.group = f->choice<Group>();
  if (const auto f = field.find("edge")) layout.edge = f->choice<Edge>();
  if (const auto f = field.find("input_offset"))
    layout.input_offset = f->whole(0, max_buffer_offset);
  if (const auto f = field.find("output_offset"))
    layout.output_offset = f->whole(0, max_buffer_offset);
  if (const auto f = field.find("read_only_input")) layout.read_only_input = f->boolean();
  if (const auto f = field.find("registered")) layout.registered = f->boolean();
  if (const auto f = field.find("stride")) layout.stride = f->whole(1, max_stride);
  if (const auto f = field.find("buckets"))
    layout.buckets = f->whole(1, std::clamp<std::size_t>(call.count, 1, max_buckets));
  if (const auto f = field.find("in_flight"))
    layout.in_flight = f->whole(1, std::clamp<std::size_t>(call.count, 1, max_buckets));
  const bool is_mpi_only = call.is_mpi_only() || find_mpi_type(call.type) != nullptr;
  if (is_mpi_only &&
      (call.collective != Collective::all_reduce || !is_mpi_reduction(call.type, call.op)))
    field.fail(fmt::format("there is no {} of {} with {}", name_of(call.collective),
                           describe(call.type), name_of(call.op)));
  if (layout.stride > 1 && (!call.in_place || larger_buffer_chunks(call.collective, 2) > 1))
    field["stride"].fail("is only for an all-reduce or a broadcast in place");
  if (const auto f = field.find("repeat")) call.repeat = f->whole(1, max_case_executions);
  if (const auto f = field.find("late_rank")) call.late_rank = f->integer(0, ranks - 1);
  if (const auto f = field.find("late_microseconds"))
    call.late_microseconds = f->integer(0, 50'000);
  if (const auto f = field.find("graph")) {
    call.graph = f->boolean();
    if (call.graph && call.repeat == 1)
      f->fail("needs a repeat of at least 2, because the first repetition is not captured");
  }
  if (const auto f = field.find("machine_seed")) call.machine_seed = f->whole(0, UINT64_MAX);
  if (const auto f = field.find("dropped_assumption"))
    call.dropped = static_cast<sim::Assumption>(f->integer(0, sim::assumption_count));
  call.lossy = lossy_from_json(field);
  if (const auto f = field.find("exponent")) {
    if (!call.is_lossy()) f->fail("is only for a call that 'lossy' covers");
    const Exponents held = testable_exponents(call, ranks);
    call.exponent = f->integer(held.min, held.max);
  }
  if (call.family > Family::special && !call.is_lossy())
    field["inputs"].fail("is only for a call that 'lossy' covers");
  call.family = call.is_lossy() ? call.suitable_family() : call.family;
  if (call.bytes(ranks) > max_call_bytes) {
    field["count"].fail("makes a buffer larger than the limit of " + byte_size(max_call_bytes));
  }
  return call;
}

Json training_to_json(const TrainingCase& training) {
  const auto& [job, settings] = training;
  Json json = job_fields(job.dtype, job.model, job.optimizer, job.sampler);
  json.update({{"rows", job.rows},
               {"positions", job.positions},
               {"seed", job.seed},
               {"strategy", name_of(settings.strategy)},
               {"accumulate", settings.accumulate},
               {"bucket_bytes", settings.bucket_bytes},
               {"weighting", name_of(settings.weighting)},
               {"shards", settings.shards},
               {"run_out", settings.run_out}});
  add_lossy(json, settings.lossy);
  return json;
}

std::vector<std::size_t> sizes(const JsonField& field) {
  std::vector<std::size_t> values;
  for (const JsonField& item : field.items()) values.push_back(item.whole(0, INT32_MAX));
  return values;
}

TrainingCase training_from_json(const JsonField& field, int ranks) {
  field.allow_only({"dtype", "model", "optimizer", "clip_norm", "warmup_steps", "sampler", "rows",
                    "positions", "seed", "strategy", "accumulate", "bucket_bytes", "weighting",
                    "shards", "run_out", "lossy", "roundings"});
  TrainingCase training{{.dtype = read_precision(field),
                         .model = read_model(field),
                         .optimizer = read_optimizer(field),
                         .sampler = read_sampler(field),
                         .rows = field["rows"].whole(1, 10'000),
                         .positions = field["positions"].whole(1, 100),
                         .seed = field["seed"].whole(0, UINT64_MAX)},
                        {.strategy = field["strategy"].choice<Strategy>(),
                         .accumulate = field["accumulate"].whole(1, 1024),
                         .bucket_bytes = field["bucket_bytes"].whole(1, SIZE_MAX),
                         .weighting = field["weighting"].choice<Weighting>(),
                         .shards = sizes(field["shards"]),
                         .run_out = sizes(field["run_out"]),
                         .lossy = lossy_from_json(field)}};
  const SyntheticJob& job = training.job;
  const std::size_t widest = *std::max_element(job.model.widths.begin(), job.model.widths.end());
  if (job.rows * job.positions * widest > max_parameters) field["rows"].fail("makes too much data");
  try {
    const Job built = job.build();
    const BatchPlan plan(built, training.settings, ranks);
  } catch (const UsageError& error) {
    field.fail(error.what());
  }
  return training;
}

}  // namespace

Json case_to_json(const Case& tried) {
  Json json{{"ranks", tried.ranks}, {"calls", Json::array()}};
  for (const Call& call : tried.calls) json["calls"].push_back(call_to_json(call));
  if (tried.strict) json["strict"] = true;
  if (tried.delays) json["delays"] = true;
  if (tried.monitored) json["monitored"] = true;
  if (!tried.nodes.empty()) json["nodes"] = spelling_of(tried.nodes);
  if (tried.shuts_down) json["shuts_down"] = true;
  if (tried.training) {
    // Tools that read only `calls` are shown the gradients, as one reduction.
    const SyntheticJob& job = tried.training->job;
    json["calls"].push_back({{"dtype", name_of(job.dtype)},
                             {"op", name_of(Op::sum)},
                             {"count", Model(job.model).count},
                             {"in_place", true}});
    json["training"] = training_to_json(*tried.training);
  }
  return json;
}

Case proved_case_from_json(const JsonField& field) {
  Case tried{.ranks = field["ranks"].integer(1, max_proved_world)};
  if (field["calls"].size() != 1) field["calls"].fail("needs just one call");
  const JsonField call = field["calls"].at(0);
  const auto root = call.find("root");
  tried.calls = {{.collective = call["collective"].choice<Collective>(),
                  .count = call["count"].whole(0, max_proved_count),
                  .in_place = call["in_place"].boolean(),
                  .root = root ? root->integer(0, tried.ranks - 1) : 0}};
  return tried;
}

void require_runnable(const Case& tried) {
  if (tried.ranks > max_world || tried.bytes() > max_call_bytes)
    throw UsageError("this case is too large to run; it can only be proved, of a schedule");
}

Case case_from_json(const JsonField& field) {
  field.allow_only(
      {"ranks", "calls", "strict", "delays", "monitored", "training", "nodes", "shuts_down"});
  Case tried{.ranks = field["ranks"].integer(1, max_world)};
  if (const auto f = field.find("strict")) tried.strict = f->boolean();
  if (const auto f = field.find("delays")) tried.delays = f->boolean();
  if (const auto f = field.find("monitored")) tried.monitored = f->boolean();
  if (const auto f = field.find("nodes")) tried.nodes = nodes_from_json(*f, tried.ranks);
  if (const auto f = field.find("shuts_down")) tried.shuts_down = f->boolean();
  if (const auto training = field.find("training")) {
    tried.training = training_from_json(*training, tried.ranks);
    return tried;
  }
  const JsonField calls = field["calls"];
  if (calls.size() == 0 || calls.size() > max_case_calls) {
    calls.fail("needs from 1 to " + counted(max_case_calls, "call"));
  }
  for (const JsonField& call : calls.items())
    tried.calls.push_back(call_from_json(call, tried.ranks));
  if (tried.executions() > max_case_executions) {
    calls.fail("with their repeats, these are more than the limit of " +
               with_commas(max_case_executions));
  }
  return tried;
}

}  // namespace lockstep
