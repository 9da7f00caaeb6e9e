#include "properties/selftest/fault_injector.hpp"

#include <numeric>

#include "collectives/reduce/reduce.hpp"

namespace lockstep {

const std::vector<Sabotage>& sabotages() {
  static const std::vector<Sabotage> all = [] {
    std::vector<Sabotage> list = value_sabotages();
    for (const Sabotage& sabotage : behaviour_sabotages()) list.push_back(sabotage);
    return list;
  }();
  return all;
}

const Sabotage& find_sabotage(std::string_view name) {
  for (const Sabotage& sabotage : sabotages()) {
    if (sabotage.planted.name == name) return sabotage;
  }
  throw std::invalid_argument("no such sabotage: " + std::string(name));
}

Capabilities Saboteur::capabilities_of(const Sabotage& sabotage) {
  return {.collectives = {Collective::all_reduce},
          .algorithm = sabotage.planted.property == Property::traffic ? "ring" : ""};
}

Saboteur::Saboteur(Communicator& sound, const Sabotage& sabotage)
    : Communicator(sound.rank(), sound.world()),
      sound_(sound),
      sabotage_(sabotage),
      capabilities_(capabilities_of(sabotage)) {}

Completion Saboteur::execute(const Operation& operation) {
  call = operation;
  ++calls;
  completion = {.sent = Traffic(ranks())};
  sabotage_.all_reduce(*this);
  return completion;
}

void Saboteur::run_sound(const Operation& operation) {
  const Completion done = sound_.run(operation);
  if (done.status != Completion::Status::done) completion = done;
  for (std::size_t peer = 0; completion.sent && peer < ranks(); ++peer)
    (*completion.sent)[peer] += (*done.sent)[peer];
}

void Saboteur::reduce_part(std::size_t first, std::size_t count) {
  Operation part = call;
  part.count = count;
  part.input = call.input.subspan(first * size(), count * size());
  part.output = call.output.subspan(first * size(), count * size());
  run_sound(part);
}

void Saboteur::reduce_changed(const std::function<void(Bytes)>& change) {
  std::vector<std::byte> copy(call.input.begin(), call.input.end());
  change(copy);
  Operation changed = call;
  changed.input = copy;
  changed.in_place = false;
  run_sound(changed);
}

void Saboteur::reduce_as(DType narrow) {
  std::vector<std::byte> buffer(call.count * size_of(narrow));
  convert(narrow, buffer, dtype(), call.input);
  Operation narrowed = in_place_operation(Collective::all_reduce, narrow, buffer, rank(), world());
  narrowed.op = call.op;
  run_sound(narrowed);
  convert(dtype(), call.output, narrow, buffer);
}

std::vector<std::vector<std::byte>> Saboteur::gather() {
  std::vector<std::byte> all(call.input.size() * ranks());
  run_sound({.collective = Collective::all_gather,
             .type = call.type,
             .count = call.count,
             .input = call.input,
             .output = all});
  std::vector<std::vector<std::byte>> inputs;
  for (std::size_t from = 0; from < ranks(); ++from) {
    const auto part = std::span(all).subspan(from * call.input.size(), call.input.size());
    inputs.emplace_back(part.begin(), part.end());
  }
  return inputs;
}

void Saboteur::combine(const std::vector<std::vector<std::byte>>& inputs,
                       const std::vector<int>& order) {
  const auto input_of = [&](int from) {
    return ConstBytes(inputs[static_cast<std::size_t>(from)]);
  };
  std::copy(input_of(order[0]).begin(), input_of(order[0]).end(), call.output.begin());
  for (std::size_t i = 1; i < order.size(); ++i)
    reduce(dtype(), call.op, call.output, call.output, input_of(order[i]));
  if (call.op == Op::avg) divide(dtype(), call.output, world());
}

std::vector<int> Saboteur::rank_order() const {
  std::vector<int> order(ranks());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace lockstep
