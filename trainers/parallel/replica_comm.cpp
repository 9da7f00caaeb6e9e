#include "trainers/parallel/replica_comm.hpp"

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"

namespace lockstep {

void ReplicaComm::account(const Operation& operation, Completion completion, Volume& volume) {
  const std::pair kind{operation.collective, operation.type.dtype};
  std::erase_if(completion.protocol_errors,
                [](const ProtocolError& protocol_error) { return protocol_error.warning; });
  if (completion.status != Completion::Status::done || !completion.protocol_errors.empty()) {
    throw CollectiveFailure(fmt::format("{} of {} in {}", name_of(kind.first),
                                        counted(operation.count, "element"), name_of(kind.second)),
                            std::move(completion), done_.contains(kind));
  }
  done_.insert(kind);
  ++volume.collectives;
  if (!completion.sent) volume.sent_bytes.reset();
  // Compressed bytes say nothing of the number of elements.
  if (!completion.sent || side_channel_) volume.sent_elements.reset();
  const std::uint64_t bytes = completion.sent ? total(*completion.sent).bytes : 0;
  if (volume.sent_bytes) *volume.sent_bytes += bytes;
  if (volume.sent_elements) *volume.sent_elements += bytes / size_of(operation.type.dtype);
}

std::vector<double> ReplicaComm::gather_aside(const std::vector<double>& mine) {
  finish_all();
  const Stopwatch watch;
  const std::string bytes =
      side_channel_({reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(double)});
  std::vector<double> all(bytes.size() / sizeof(double));
  bytes.copy(reinterpret_cast<char*>(all.data()), bytes.size());
  waiting_seconds += watch.seconds();
  return all;
}

void ReplicaComm::run_aside(Collective collective, Tensor tensor) {
  const bool gathers = collective == Collective::all_gather;
  const std::vector<double> all =
      gather_aside(device_.download(gathers ? share_of(tensor, rank(), world()) : tensor));
  // In a broadcast, the root's values are the first.
  device_.upload(tensor, std::span(all).first(tensor.count()));
}

Tensor share_of(Tensor tensor, int rank, int world) {
  const std::size_t count = tensor.count() / static_cast<std::size_t>(world);
  return tensor.part(static_cast<std::size_t>(rank) * count, count);
}

Operation ReplicaComm::prepare(Collective collective, Tensor tensor) {
  if (!contains(communicator_.capabilities().collectives, collective)) {
    // Emulate the collective with an all-reduce, in which a rank contributes zeros wherever it has
    // no data to send.
    if (collective == Collective::broadcast) {
      if (rank() != 0) device_.clear(tensor);
    } else if (collective == Collective::all_gather) {
      for (int other = 0; other < world(); ++other) {
        if (other != rank()) device_.clear(share_of(tensor, other, world()));
      }
    } else if (!reduces(collective)) {
      throw std::logic_error("cannot build " + name_of(collective) + " from all_reduce");
    }
    collective = Collective::all_reduce;
  }
  Operation operation =
      in_place_operation(collective, tensor.dtype, tensor.bytes(), rank(), world());
  operation.ready = device_.mark();
  return operation;
}

void ReplicaComm::start(Collective collective, Tensor tensor) {
  const Operation operation = prepare(collective, tensor);
  pending_.emplace_back(operation, communicator_.start(operation));
}

void ReplicaComm::finish_all() {
  const Stopwatch watch;
  // Move the handles out first. If one has failed and `account` throws, their destructors still
  // wait for the others before the buffers are freed.
  const auto pending = std::move(pending_);
  pending_.clear();
  for (const auto& [operation, handle] : pending) {
    account(operation, handle->finish(), payload);
    timeline.add(Phase::Kind::collective, handle->began, handle->ended);
  }
  waiting_seconds += watch.seconds();
}

void ReplicaComm::run(Collective collective, Tensor tensor, Volume& volume) {
  finish_all();
  const Operation operation = prepare(collective, tensor);
  const Stopwatch watch;
  account(operation, communicator_.run(operation), volume);
  timeline.add(Phase::Kind::collective, watch);
  waiting_seconds += watch.seconds();
}

void ReplicaComm::run(Collective collective, Tensor tensor) {
  if (!side_channel_ || reduces(collective) ||
      contains(communicator_.capabilities().collectives, collective))
    return run(collective, tensor, payload);
  run_aside(collective, tensor);
  ++payload.collectives;
}

std::vector<double> ReplicaComm::sum(DType dtype, const std::vector<double>& values) {
  const Storage buffer = device_.zeros(dtype, 1, values.size());
  if (side_channel_) {
    const std::vector<double> all = gather_aside(values);
    std::vector<double> sums(values.size());
    for (std::size_t i = 0; i < all.size(); ++i) sums[i % sums.size()] += all[i];
    device_.upload(*buffer, sums);
    ++bookkeeping.collectives;
  } else {
    device_.upload(*buffer, values);
    run(Collective::all_reduce, *buffer, bookkeeping);
  }
  return device_.download(*buffer);
}

void ReplicaComm::reset() {
  payload = bookkeeping = {};
  waiting_seconds = 0;
  timeline = {};
}

}  // namespace lockstep
