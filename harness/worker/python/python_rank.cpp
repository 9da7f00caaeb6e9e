#include "harness/worker/python/python_rank.hpp"

#include <cstring>
#include <map>

#include <fmt/core.h>

namespace lockstep {
namespace {

using Json = nlohmann::json;

/// NCCL connects the ranks of a process group during its first call.
constexpr double seconds_to_set_up_nccl = 60;

const char* kind_of(const Target& target) {
  return target.kind == Target::Kind::library ? "torch"
         : target.kind == Target::Kind::hook  ? "hook"
                                              : "function";
}

std::vector<std::string> lines_of(const Json& reply) {
  std::vector<std::string> lines;
  for (const Json& line : reply.value("notes", Json::array()))
    lines.push_back(printable(line.get<std::string>()));
  return lines;
}

Description description_from(const Json& reply, const Target& target) {
  Description description;
  Capabilities& capabilities = description.capabilities;
  const auto keep_listed = [&](auto& values, const char* key) {
    const auto names = reply.at(key).get<std::vector<std::string>>();
    std::erase_if(values, [&](auto value) { return !contains(names, name_of(value)); });
  };
  keep_listed(capabilities.collectives, "collectives");
  keep_listed(capabilities.ops, "ops");
  std::vector<DType> dtypes = every<DType>();
  keep_listed(dtypes, "dtypes");
  std::erase_if(capabilities.types,
                [&](const NamedType& type) { return !contains(dtypes, type.dtype); });
  capabilities.splits = reply.at("takes_group").get<bool>();
  capabilities.reorders = false;  // PyTorch sorts the ranks of a new group.
  capabilities.single_buffer = capabilities.slow = true;
  capabilities.gradient_hook = target.kind == Target::Kind::hook;
  // DDP's buckets are contiguous, and never empty.
  capabilities.strided_views = !capabilities.gradient_hook;
  if (capabilities.gradient_hook) capabilities.limits.min_count = 1;
  // NCCL and PyTorch's own hooks divide before they add.
  capabilities.allowed_error.prescales_average = true;
  description.library = printable(reply.at("library").get<std::string>());
  description.gpus = {reply.at("gpus").get<int>(), reply.at("gpu_name").get<std::string>(),
                      reply.at("gpu_bytes").get<std::size_t>()};
  return description;
}

/// Describes the storage of a buffer's tensors, in elements. It takes in the known bytes round the
/// buffer, so that a view that reaches too far is caught as an overrun. It never takes in a guard,
/// since pickling a tensor reads all of its storage.
Json storage_of(const StagedBuffer& buffer) {
  const GuardedBuffer& memory = buffer.memory();
  const StagedBuffer::Shape& shape = buffer.shape();
  const std::size_t before = shape.at_back ? 0 : shape.offset;
  return {{"capacity", memory.capacity()},
          {"first", memory.start() / shape.element_bytes - before},
          {"before", before},
          {"length", before + (memory.size() + memory.margin()) / shape.element_bytes}};
}

/// In place, one buffer holds both the input and the output.
Bytes whole_buffer(const Operation& operation) {
  if (!operation.in_place || operation.output.size() >= operation.input.size())
    return operation.output;
  const std::ptrdiff_t own_chunk = operation.output.data() - operation.input.data();
  return {operation.output.data() - own_chunk, operation.input.size()};
}

}  // namespace

class PythonRank::ProcessGroup final : public Communicator {
 public:
  ProcessGroup(PythonRank& owner, int rank, int world, Partition groups)
      : Communicator(rank, world), owner_(owner), groups_(std::move(groups)) {}

  const Capabilities& capabilities() const override { return owner_.description_.capabilities; }

  /// The members keep their order, whatever their keys are.
  std::unique_ptr<Communicator> split(int colour, int /*key*/) override {
    const std::string colours = owner_.server_.gather(std::string(1, static_cast<char>(colour)));
    std::map<int, std::vector<int>> members;
    for (int member = 0; member < world(); ++member)
      members[colours[static_cast<std::size_t>(member)]].push_back(member);
    Partition groups;
    for (const auto& [their_colour, group] : members) groups.push_back(group);
    const std::vector<int>& own = members[colour];
    return std::make_unique<ProcessGroup>(
        owner_, static_cast<int>(std::ranges::find(own, rank()) - own.begin()),
        static_cast<int>(own.size()), std::move(groups));
  }

 private:
  Completion execute(const Operation& operation) override {
    return owner_.call(operation, rank(), groups_, nullptr);
  }
  Completion execute_in(const Loop& loop, const Operation& operation) override {
    return owner_.call(operation, rank(), groups_, &loop);
  }

  PythonRank& owner_;
  Partition groups_;
};

PythonRank::PythonRank(const Assignment& assignment, RankServer& server, int rank,
                       Activity& activity)
    : server_(server),
      activity_(activity),
      rank_(rank),
      world_(assignment.ranks),
      input_(rank),
      output_(rank),
      process_(assignment.python_server, {input_.file(), output_.file()}, activity) {
  const Target& target = assignment.target;
  const Json reply = process_.ask({{"rank", rank},
                                   {"world", world_},
                                   {"folder", assignment.folder},
                                   {"target", kind_of(target)},
                                   {"file", target.library},
                                   {"name", target.name},
                                   {"describes", assignment.role == Assignment::Role::describe},
                                   {"timed", assignment.timed},
                                   {"guard_bytes", GuardedBuffer::guard_bytes}});
  if (reply.at("kind") == "done") {
    description_ = description_from(reply, target);
    return;
  }
  const std::string text = printable(reply.value("text", ""));
  if (reply.at("kind") == "misused") throw UsageError(text);
  if (reply.at("kind") == "unusable") throw EnvironmentError(text);
  const Stop stop = stop_for(reply);
  if (assignment.role != Assignment::Role::describe) server_.report_stop(stop);
  std::string message = fmt::format("'{}' cannot be imported: it {}", target.library, stop.detail);
  for (const std::string& note : stop.notes) message += "\n" + note;
  throw UsageError(message);
}

std::unique_ptr<Communicator> PythonRank::world() {
  return std::make_unique<ProcessGroup>(*this, rank_, world_, Partition{});
}

Completion PythonRank::call(const Operation& operation, int rank, const Partition& groups,
                            const Loop* loop) {
  Json request = stage(operation, rank);
  request["groups"] = groups;
  if (loop != nullptr) request["loop"] = {{"calls", loop->calls}, {"laps", loop->laps != nullptr}};
  std::optional<Activity::Inside> setting_up;
  if (description_.gpus.count > 0 && used_partitions_.insert(groups).second)
    setting_up.emplace(activity_, "the start of a process group", seconds_to_set_up_nccl);
  Json reply = process_.ask(request);
  // Python maps a buffer anew when it has grown, and says where before it calls the target.
  while (reply.at("kind") == "mapped") {
    mapped_at_ = reply.at("addresses").get<std::array<std::uintptr_t, 2>>();
    reply = process_.ask(Json::object());
  }
  if (reply.at("kind") == "unsupported") return {.status = Completion::Status::unsupported};
  if (reply.at("kind") == "unusable") throw EnvironmentError(printable(reply.value("text", "")));
  if (reply.at("kind") != "done") server_.report_stop(stop_for(reply));

  Completion completion;
  fetch(operation, completion);
  if (loop == nullptr) return completion;
  completion.seconds = reply.at("seconds").get<double>();
  for (const Json& lap : reply.at("laps")) loop->laps->push_back(lap.get<double>());
  return completion;
}

Json PythonRank::stage(const Operation& operation, int rank) {
  const Staging& staging = operation.staging;
  const std::size_t size = size_of(operation.type.dtype);
  output_.write(whole_buffer(operation),
                {size, staging.at_back, staging.output_offset, staging.stride});
  Json request{{"collective", name_of(operation.collective)},
               {"dtype", name_of(operation.type.dtype)},
               {"op", name_of(effective_op(operation.collective, operation.op))},
               {"root", operation.root},
               {"rank", rank},
               {"input_count", operation.input.size() / size},
               {"output_count", operation.output.size() / size},
               {"stride", staging.stride},
               {"buckets", staging.buckets},
               {"output", storage_of(output_)}};
  if (operation.in_place) return request;
  input_.write(operation.input, {size, staging.at_back, staging.input_offset});
  request["input"] = storage_of(input_);
  return request;
}

void PythonRank::fetch(const Operation& operation, Completion& completion) {
  output_.read(whole_buffer(operation));
  std::string damage = output_.damage("output");
  if (!operation.in_place) {
    if (damage.empty()) damage = input_.damage("input");
    if (const auto element = input_.first_change(operation.input)) {
      completion.protocol_errors.push_back(
          {Cause::input_changed, fmt::format("changed its input, from element {}", *element)});
    }
  }
  if (!damage.empty()) completion.protocol_errors.push_back({Cause::out_of_bounds, damage});
}

Stop PythonRank::stop_for(const Json& reply) {
  using enum Stop::Kind;
  static const std::map<std::string, Stop::Kind> kinds{{"raised", raised},
                                                       {"exit", exit},
                                                       {"left_running", left_running},
                                                       {"declined_form", declined_form}};
  const auto kind = reply.at("kind").get<std::string>();
  if (kind == "signal") return stop_for_signal(reply);
  return {.kind = kinds.contains(kind) ? kinds.at(kind) : vanished,
          .detail = printable(reply.value("text", "was the first to die, with no report")),
          .error_kind = printable(reply.value("error_kind", "")),
          .notes = lines_of(reply)};
}

Stop PythonRank::stop_for_signal(const Json& reply) {
  Crash crash{.signal = reply.at("signal").get<int>(),
              .sent_by_another = reply.at("sent").get<bool>(),
              .address = reply.at("address").get<std::uintptr_t>(),
              .access = reply.at("access").get<int>()};
  for (const bool is_input : {true, false}) {
    const GuardedBuffer& memory = (is_input ? input_ : output_).memory();
    const std::uintptr_t mapped_at = mapped_at_[is_input ? 0 : 1];
    const std::uintptr_t first_guard = mapped_at - GuardedBuffer::guard_bytes;
    if (mapped_at == 0 ||
        crash.address - first_guard >= memory.capacity() + 2 * GuardedBuffer::guard_bytes)
      continue;
    crash.in_guard = true;
    crash.hit = {is_input, static_cast<std::ptrdiff_t>(crash.address - mapped_at - memory.start()),
                 memory.size()};
  }
  Stop stop = stop_of(rank_, crash);
  if (const std::string at = process_.position(); !at.empty()) stop.detail += ", in " + at;
  return stop;
}

}  // namespace lockstep
