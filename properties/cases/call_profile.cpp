#include "properties/cases/call_profile.hpp"

namespace lockstep {
namespace {

bool holds(Condition condition, const Case& tried, const Call& call) {
  const Layout& layout = call.layout;
  switch (condition) {
    case Condition::in_place: return call.in_place;
    case Condition::inexact_inputs:
      return call.family != Family::exact && call.family != Family::dominant;
    case Condition::special_inputs:
      return call.family == Family::special || call.family == Family::nonfinite;
    case Condition::uneven_count:
      // With an odd world, the two halves differ in size.
      return call.count % static_cast<std::size_t>(Membership(call.group, tried.ranks, 0).size) +
                 call.count %
                     static_cast<std::size_t>(
                         Membership(call.group, tried.ranks, tried.ranks > 1 ? 1 : 0).size) >
             0;
    case Condition::other_communicator:
      return std::any_of(tried.calls.begin(), tried.calls.end(),
                         [](const Call& any) { return any.group != Group::world; });
    case Condition::offset_buffers: return layout.input_offset + layout.output_offset > 0;
    case Condition::end_of_page: return layout.edge == Edge::back;
    case Condition::read_only_input: return layout.read_only_input;
    case Condition::strict_mpi: return tried.strict;
    case Condition::several_calls: return tried.calls.size() > 1 || call.repeat > 1;
    // What a graph leaves behind may break only an ordinary call after it.
    case Condition::cuda_graph: return tried.has_graph();
    case Condition::strided_view: return layout.stride > 1;
    case Condition::several_buckets: return layout.buckets > 1;
    case Condition::several_in_flight: return layout.in_flight > 1;
    case Condition::pretended_nodes: return !tried.nodes.empty();
    case Condition::shutdown: return tried.shuts_down;
    case Condition::mpi_only: return call.is_mpi_only();
    case Condition::registered_buffers: return layout.registered;
  }
  return false;
}

}  // namespace

const Spellings& spellings(Condition) {
  static const Spellings known{
      "condition",
      {"in-place", "inexact-inputs", "special-inputs", "uneven-count", "other-communicator",
       "offset-buffers", "end-of-page", "read-only-input", "strict-mpi", "several-calls",
       "cuda-graph", "strided-view", "several-buckets", "several-in-flight", "pretended-nodes",
       "shutdown", "mpi-only", "registered-buffers"}};
  return known;
}

CallProfile::CallProfile(const Case& tried, const Call& call)
    : training(tried.training.has_value()), world(tried.ranks), nodes(tried.nodes) {
  if (training) {
    conditions = nodes.empty() ? 0 : bit_of(Condition::pretended_nodes);
    type = {tried.training->job.dtype};
    return;
  }
  collective = call.collective;
  type = call.type;
  op = effective_op(collective, call.op);
  count = call.count;
  static const std::vector<Condition> all = every<Condition>();
  for (const Condition condition : all) {
    if (holds(condition, tried, call)) conditions |= bit_of(condition);
  }
}

CallProfile::CallProfile(const Case& tried, const Symptom& symptom)
    : CallProfile(tried, tried.training ? Call{} : call_at(tried, symptom)) {}

std::vector<CallProfile> CallProfile::all_of(const Case& tried) {
  if (tried.training) return {{tried, Call{}}};
  std::vector<CallProfile> all;
  for (const Call& call : tried.calls) all.emplace_back(tried, call);
  return all;
}

std::string describe(const CallProfile& call) {
  const std::string ranks = counted(static_cast<std::size_t>(call.world), "rank");
  if (call.training) return "training in " + describe(call.type) + ", " + ranks;
  std::vector<std::string> parts{name_of(call.collective) + " " + describe(call.type) +
                                     (reduces(call.collective) ? " " + name_of(call.op) : ""),
                                 ranks, counted(call.count, "element")};
  for (const Condition condition : every<Condition>()) {
    if (call.has(condition)) parts.push_back(name_of(condition));
  }
  return joined(parts);
}

const Call& call_at(const Case& tried, const Symptom& symptom) {
  return tried.calls.at(std::min(symptom.moment.call, tried.calls.size() - 1));
}

}  // namespace lockstep
