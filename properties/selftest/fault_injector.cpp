#include "properties/selftest/fault_injector.hpp"

#include <numeric>

#include "collectives/reduce/reduce.hpp"

namespace lockstep {

const std::vector<InjectedFault>& injected_faults() {
  static const std::vector<InjectedFault> all = [] {
    std::vector<InjectedFault> list = value_faults();
    for (const InjectedFault& injected_fault : behaviour_faults()) list.push_back(injected_fault);
    for (const InjectedFault& injected_fault : codec_faults()) list.push_back(injected_fault);
    for (const InjectedFault& injected_fault : collective_faults()) list.push_back(injected_fault);
    return list;
  }();
  return all;
}

const InjectedFault& find_injected_fault(std::string_view name) {
  for (const auto* list : {&injected_faults(), &sound_codecs()}) {
    for (const InjectedFault& injected_fault : *list) {
      if (injected_fault.planted.name == name) return injected_fault;
    }
  }
  throw std::invalid_argument("no such injected fault: " + std::string(name));
}

Capabilities FaultInjector::capabilities_of(const InjectedFault& injected_fault) {
  if (injected_fault.lossy) {
    // Each rank does the whole ring's work, so larger counts would only be slow.
    return {.collectives = {Collective::all_reduce},
            .types = {{DType::f32}},
            .ops = {Op::sum},
            .max_count = 20'000,
            .lossy = injected_fault.lossy};
  }
  if (injected_fault.collective != Collective::all_reduce) {
    return {.collectives = {Collective::all_reduce, injected_fault.collective},
            .types = {{DType::i32}, {DType::f32}},
            .ops = {Op::sum},
            .exchanges_in_place = true};
  }
  return {.collectives = {Collective::all_reduce},
          .algorithm = injected_fault.planted.property == Property::traffic ? "ring" : ""};
}

FaultInjector::FaultInjector(Communicator& correct, const InjectedFault& injected_fault)
    : Communicator(correct.rank(), correct.world()),
      correct_(correct),
      run_(injected_fault.run),
      faulty_collective_(injected_fault.collective),
      capabilities_(capabilities_of(injected_fault)) {}

Completion FaultInjector::execute(const Operation& operation) {
  call = operation;
  ++calls;
  completion = {.sent = Traffic(ranks())};
  operation.collective == faulty_collective_ ? run_(*this) : run_correct(operation);
  return completion;
}

void FaultInjector::run_correct(const Operation& operation) {
  const Completion done = correct_.run(operation);
  if (done.status != Completion::Status::done) completion = done;
  for (std::size_t peer = 0; completion.sent && peer < ranks(); ++peer)
    (*completion.sent)[peer] += (*done.sent)[peer];
}

void FaultInjector::reduce_part(std::size_t first, std::size_t count) {
  Operation part = call;
  part.count = count;
  part.input = call.input.subspan(first * element_size(), count * element_size());
  part.output = call.output.subspan(first * element_size(), count * element_size());
  run_correct(part);
}

void FaultInjector::reduce_changed(const std::function<void(Bytes)>& change) {
  std::vector<std::byte> copy(call.input.begin(), call.input.end());
  change(copy);
  Operation changed = call;
  changed.input = copy;
  changed.in_place = false;
  run_correct(changed);
}

void FaultInjector::reduce_as(DType narrow) {
  std::vector<std::byte> buffer(call.count * size_of(narrow));
  convert(narrow, buffer, dtype(), call.input);
  Operation narrowed = in_place_operation(Collective::all_reduce, narrow, buffer, rank(), world());
  narrowed.op = call.op;
  run_correct(narrowed);
  convert(dtype(), call.output, narrow, buffer);
}

std::vector<std::vector<std::byte>> FaultInjector::gather() {
  std::vector<std::byte> all(call.input.size() * ranks());
  run_correct({.collective = Collective::all_gather,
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

void FaultInjector::combine(const std::vector<std::vector<std::byte>>& inputs,
                            const std::vector<int>& order) {
  const auto input_of = [&](int from) {
    return ConstBytes(inputs[static_cast<std::size_t>(from)]);
  };
  std::copy(input_of(order[0]).begin(), input_of(order[0]).end(), call.output.begin());
  for (std::size_t i = 1; i < order.size(); ++i)
    reduce(dtype(), call.op, call.output, call.output, input_of(order[i]));
  if (call.op == Op::avg) divide(dtype(), call.output, world());
}

std::vector<int> FaultInjector::rank_order() const {
  std::vector<int> order(ranks());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace lockstep
