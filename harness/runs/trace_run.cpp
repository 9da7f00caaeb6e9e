#include "harness/runs/trace_run.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/proof_summary.hpp"
#include "harness/output/text/trace_text.hpp"
#include "harness/output/trace_svg.hpp"
#include "harness/runs/outputs.hpp"
#include "harness/runs/target_proof.hpp"

namespace lockstep {
namespace {

Shape shape_for(const TraceOptions& options, const ScheduleExtent& extent) {
  if (extent.collectives.empty())
    throw EnvironmentError(fmt::format("{} files are unsupported", extent.unknown_collective));
  Shape shape{.collective = extent.collectives[0],
              .world = options.ranks.value_or(default_traced_ranks)};
  if (extent.own_shapes) shape = extent.own_shapes->back();
  shape.collective = options.collective.value_or(shape.collective);
  shape.world = options.ranks.value_or(shape.world);
  if (!extent.own_shapes) {
    // The larger buffer gets one element for each rank.
    shape.count =
        static_cast<std::size_t>(shape.world) / larger_buffer_chunks(shape.collective, shape.world);
    shape.in_place = extent.exchanges_in_place || !exchanges(shape.collective);
  }
  shape.count = options.count.value_or(shape.count);
  shape.in_place = shape.in_place && !options.out_of_place;
  shape.root = options.root;

  if (extent.own_shapes && !contains(*extent.own_shapes, shape)) {
    throw UsageError(fmt::format("the file is for {}; leave out the flags that say otherwise",
                                 describe(extent.own_shapes->back(), true)));
  }
  if (shape.root >= shape.world)
    throw UsageError(fmt::format("--root: {} is not one of {} ranks", shape.root, shape.world));
  if (shape.world > max_traced_ranks ||
      std::max(input_count(shape.collective, shape.count, shape.world),
               output_count(shape.collective, shape.count, shape.world)) > max_traced_elements) {
    throw UsageError(fmt::format("a trace shows up to {} ranks, with buffers of up to {} elements",
                                 max_traced_ranks, max_traced_elements));
  }
  return shape;
}

Json to_json(const Shape& shape, const std::vector<Trace::Row>& rows, const Trace& trace) {
  Json document = new_document("trace");
  document.update({{"collective", name_of(shape.collective)},
                   {"ranks", shape.world},
                   {"count", shape.count},
                   {"in_place", shape.in_place},
                   {"rows", Json::array()},
                   {"messages", Json::array()},
                   {"findings", Json::array()}});
  for (const Trace::Row& row : rows)
    document["rows"].push_back({{"name", row.phase}, {"buffers", row.ranks}});
  for (const auto& [from, to, round, count, what, source] : trace.messages) {
    document["messages"].push_back({{"from", from},
                                    {"to", to},
                                    {"step", round},
                                    {"count", count},
                                    {"range", what},
                                    {"source", source}});
  }
  return document;
}

}  // namespace

int run_trace(const TraceOptions& options) {
  if (options.target.empty()) throw UsageError("trace needs a target: lockstep trace ring");
  if (!options.svg.empty() && options.svg == options.json)
    throw UsageError("--svg and --json name the same file");
  for (const std::string& path : {options.svg, options.json}) Outputs{path}.require_writable();
  std::vector spellings{options.target};
  if (options.ranks_per_node) set_ranks_per_node(spellings, *options.ranks_per_node);
  ProcessRunner runner(parse_target(spellings[0], ""), options.launch);
  require_schedule(runner);
  if (runner.schedule()->is_kernel) throw UsageError("trace shows schedules, and this is a kernel");
  const Shape shape = shape_for(options, *runner.schedule());
  const std::string title =
      spellings[0] + "   " + describe(shape, runner.schedule()->own_shapes.has_value());

  const ProofAnswer answer = runner.prove({{shape}, 1 << 18, true});
  if (!answer.stop && answer.proofs[0].status != Proof::Status::done) {
    const bool unsupported = answer.proofs[0].status == Proof::Status::unsupported;
    throw EnvironmentError(title + (unsupported ? ": the schedule does not support this"
                                                : ": too many steps to trace"));
  }
  const std::vector<Trace::Row> rows = filled_rows(answer.trace);
  Console console(options.svg == "-" || options.json == "-");
  console.print(
      fmt::format("{}; rank r starts with 10^r everywhere\n\n{}", title, format_rows(rows)));

  Json document = to_json(shape, rows, answer.trace);
  bool wrong = false;
  for (const Symptom& symptom : symptoms_of(answer)) {
    const bool violation = symptom.is_violation();
    wrong = wrong || violation;
    console.print();
    console.print(fmt::format("{}  {}   {}\n  {}", violation ? "FAIL" : "WARN", spellings[0],
                              name_of(symptom.property), symptom.message));
    for (const std::string& note : symptom.notes) console.print("  " + note);
    document["findings"].push_back(lockstep::to_json(symptom));
  }
  int code = wrong ? exit_violation : exit_ok;
  if (!options.svg.empty() && !rows.empty())
    try_output(code,
               [&] { write_output(options.svg, format_svg(title, rows, answer.trace.messages)); });
  if (!options.json.empty()) try_output(code, [&] { write_json(options.json, document); });
  return code;
}

}  // namespace lockstep
