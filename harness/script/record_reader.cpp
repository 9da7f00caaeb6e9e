#include "harness/script/record_reader.hpp"

#include <cstring>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/errors.hpp"
#include "collectives/support/text.hpp"

namespace lockstep::script {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SourceLine, file, line, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Parameter, name, elements, sketch_length, dtype,
                                                shard, in_module, trained)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CollectiveCall, name, op, group, members, root,
                                                elements, dtype, sparse, at, by_user, in_backward,
                                                gradient_of, variables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Draw, indices, contents, random_samples,
                                                random_collator)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Epoch, key, at, size, batches, shuffles, repeats,
                                                fills_batches, shard, shards, order)

namespace {

void record_failure(Record& record, std::string failure, double time) {
  record.state = Record::State::failed;
  record.failure = std::move(failure);
  record.failure_time = time;
}

Epoch& epoch_of(const nlohmann::json& event, Record& record) {
  const auto found =
      std::ranges::find(record.epochs, event.at("key").get<std::string>(), &Epoch::key);
  return record.epochs.at(static_cast<std::size_t>(found - record.epochs.begin()));
}

std::string describe_exit(int code) {
  if (code >= 0) return fmt::format("its process ended with status {}", code);
  return fmt::format("its process was killed by signal {} ({})", -code, ::strsignal(-code));
}

}  // namespace

bool RecordReader::read_into(Record& record) {
  std::ifstream events(path_ + ".events");
  events.seekg(read_bytes_);
  const std::streamoff before = read_bytes_;
  // A line without its end is still being written.
  for (std::string line; std::getline(events, line) && !events.eof();) {
    read_bytes_ += std::ssize(line) + 1;
    add_event(nlohmann::json::parse(line), record);
  }
  return read_bytes_ > before;
}

void RecordReader::add_event(const nlohmann::json& event, Record& record) {
  using State = Record::State;
  const std::string kind = event.at("event");
  if (kind == "active") return;
  if (kind == "refused") throw UsageError(event.at("message").get<std::string>());
  if (kind == "stack") {
    record.stack = event.at("at").get<Lines>();
    return;
  }
  if (kind == "ended") {
    has_ended_ = true;
    if (!is_end_expected_ && record.state <= State::running)
      record_failure(record, describe_exit(event.at("code")), event.at("time"));
    return;
  }
  if (is_end_expected_) return;  // Ending one rank breaks the calls of the others.
  record.is_in_transfer = false;
  if (kind == "started") {
    record.state = State::running;
    event.at("torch").get_to(record.torch);
    event.at("device").get_to(record.device);
  } else if (kind == "stopped" || kind == "finished") {
    record.state = kind == "stopped" ? State::stopped : State::finished;
  } else if (kind == "failed") {
    record_failure(record, event.at("message"), event.at("time"));
  } else if (kind == "collective") {
    CollectiveCall& call = record.calls.emplace_back(event.get<CollectiveCall>());
    call.steps_begun = record.steps.size();
    record.is_in_transfer = call.is_transfer();
  } else if (kind == "epoch") {
    record.epochs.push_back(event.get<Epoch>());
  } else if (kind == "draw") {
    epoch_of(event, record).draws.push_back(event.get<Draw>());
  } else if (kind == "data set") {
    Epoch& epoch = epoch_of(event, record);
    epoch.data_set = event.value("data_set", "");
    epoch.subset = event.value("subset", "");
  } else if (kind == "model") {
    event.at("parameters").get_to(record.parameters);
    event.at("unsupported").get_to(record.unsupported);
    event.at("has_ddp").get_to(record.has_ddp);
  } else if (kind == "step") {
    record.steps.push_back({event.at("weights"), record.calls.size()});
  } else if (kind == "final") {
    event.at("weights").get_to(record.final_weights);
  } else {
    add_to_step(kind, event, record);
  }
}

void RecordReader::add_to_step(const std::string& kind, const nlohmann::json& event,
                               Record& record) {
  Step& step = record.steps.at(record.steps.size() - 1);
  const std::size_t calls = record.calls.size();
  if (kind == "backward") {
    step.micro_batches.push_back({event.at("at"), calls, event.at("through_ddp"),
                                  event.at("synchronised"), event.at("random"),
                                  event.at("moved_weights")});
  } else if (kind == "local gradient") {
    MicroBatch& pass = step.micro_batches.back();
    pass.local = read_gradient(event.at("gradient"), record);
    event.at("forwards").get_to(pass.forwards);
    event.at("rows").get_to(pass.rows);
    event.at("elements").get_to(pass.elements);
    event.at("targets").get_to(pass.targets);
    event.at("row_digests").get_to(pass.row_digests);
    event.at("factor").get_to(pass.factor);
    event.at("is_mean").get_to(pass.is_mean);
    event.at("normalised_by_hand").get_to(pass.normalised_by_hand);
    event.at("tokens").get_to(pass.tokens);
    pass.draws = event.value("draws", 0U);
    pass.epoch = event.value("epoch", "");
  } else if (kind == "clip") {
    step.clips.push_back({event.at("at"), calls, step.micro_batches.size(),
                          read_gradient(event.at("gradient"), record)});
  } else if (kind == "update") {
    // A step may have several optimizers, each for some of the parameters.
    const std::size_t count = record.parameters.size();
    if (!step.update)
      step.update = {event.at("at"), calls, Gradient(count), std::vector<bool>(count)};
    Update& update = *step.update;
    Gradient gradient = read_gradient(event.at("gradient"), record);
    for (const std::size_t held : event.at("held")) {
      update.held.at(held) = true;
      update.gradient[held] = std::move(gradient[held]);
    }
    for (const std::string rate : event.at("learning_rates")) update.learning_rates.push_back(rate);
    update.calls_before = calls;
    update.random = update.random || event.at("random");
  } else if (kind == "updated" && step.update) {
    event.at("weights").get_to(step.update->weights_after);
  } else if (kind == "other weights") {
    step.other_weights = true;
  }
}

Gradient RecordReader::read_gradient(const nlohmann::json& offsets, const Record& record) {
  std::ifstream numbers(path_ + ".numbers", std::ios::binary);
  constexpr std::streamsize size = sizeof(double);
  Gradient gradient(record.parameters.size());
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (offsets.at(i).is_null()) continue;
    gradient[i].resize(record.parameters[i].sketch_length);
    numbers.seekg(offsets[i].get<std::streamoff>() * size);
    if (!numbers.read(reinterpret_cast<char*>(gradient[i].data()), std::ssize(gradient[i]) * size))
      throw EnvironmentError("the record of the run is cut short; is the temporary folder full?");
  }
  return gradient;
}

}  // namespace lockstep::script
