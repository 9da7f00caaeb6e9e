#include "collectives/backends/mpi/layer.hpp"

#include <xxhash.h>

#include <cstring>
#include <numeric>
#include <thread>

#include <fmt/core.h>

namespace lockstep::mpi {
namespace {

using Direction = Activity::Direction;

/// This limits the time that delays add to a call that makes very many transfers.
constexpr int max_sleeps_per_call = 24;
/// With more open requests than this, buffers are not compared in pairs, so that the cost stays
/// linear. An overlap is then found only if it changes a buffer's digest.
constexpr std::size_t max_compared_requests = 256;

std::uint64_t digest_of(ConstBytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

bool overlap(ConstBytes a, ConstBytes b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

bool contiguous(MPI_Datatype type, int size) {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Aint true_lower = 0;
  MPI_Aint true_extent = 0;
  PMPI_Type_get_extent(type, &lower, &extent);
  PMPI_Type_get_true_extent(type, &true_lower, &true_extent);
  return true_lower == 0 && extent == size && true_extent == size;
}

std::string request_text(const Request& request) {
  if (request.direction == Direction::none) return request.call;
  return fmt::format("{} of {} {} {}", request.call, byte_size(request.bytes),
                     request.direction == Direction::sending ? "to" : "from",
                     request.peer < 0 ? "any rank" : fmt::format("rank {}", request.peer));
}

}  // namespace

Layer& layer() {
  // It is never destroyed, because MPI may be called at exit.
  static auto* const instance = new Layer;
  return *instance;
}

void Layer::attach(Activity& activity, GiveUp give_up) {
  activity_ = &activity;
  give_up_ = std::move(give_up);
}

void Layer::begin(MPI_Comm comm, const Conditions& conditions, ConstBytes input,
                  ConstBytes output) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  PMPI_Comm_rank(comm, &rank_);
  comm_ = comm;
  conditions_ = conditions;
  callers_buffers_ = {input, output};
  random_ = Random(conditions.seed, static_cast<std::uint64_t>(rank_));
  sleeps_left_ = conditions.delays ? max_sleeps_per_call : 0;
  sent_.assign(static_cast<std::size_t>(size), {});
  ledger_.assign(static_cast<std::size_t>(size), {});
  wildcard_matches_.clear();
  uses_.clear();
  translations_.clear();
  counted_ = watching_ = true;
  // While a request is left over from an earlier call, a message may be sent in one call and
  // received in another, so sends and receives cannot be matched.
  balanced_ = requests_.empty() && freed_receives_.empty();
}

void Layer::end(Completion& completion) {
  watching_ = false;
  sleeps_left_ = 0;
  deliver_freed_receives();
  judge_unfinished_requests();
  // The order is reversed so that a leaked request comes first, because a leak is what lets buffers
  // be reused while they are in flight.
  completion.protocol_errors.assign(protocol_errors_.rbegin(), protocol_errors_.rend());
  protocol_errors_.clear();
  if (counted_) completion.sent = sent_;
  if (balanced_) completion.message_counts = ledger_;
  if (!conditions_.watch_closely) return;
  Pattern& pattern = completion.pattern.emplace();
  for (const auto& [use, times] : uses_) pattern.add(use.first, use.second, times);
}

void Layer::judge_unfinished_requests() {
  // No pipelined algorithm keeps this many requests open, so the function must be leaking them.
  const bool too_many_open = requests_.size() > 64 + 8 * sent_.size();
  const auto is_leak = [&](const Request& request) {
    return !request.may_outlive_call ||
           (too_many_open && request.direction != Direction::receiving);
  };
  // A send that is left behind does no harm to later calls; anything else may take their messages.
  const bool needs_restart =
      std::any_of(requests_.begin(), requests_.end(), [&](const auto& entry) {
        const Request& request = entry.second;
        return is_leak(request) && !request.closed && request.direction != Direction::sending;
      });
  if (needs_restart) stop_matching();
  for (auto entry = requests_.begin(); entry != requests_.end();) {
    Request& request = entry->second;
    if (is_leak(request)) {
      protocol_error({Cause::leaked_request,
                      fmt::format("returned without completing its {}", request_text(request)),
                      needs_restart});
      if (request.shadow) leaked_shadows_.push_back(std::move(request.shadow));
      entry = requests_.erase(entry);
      continue;
    }
    if (!std::exchange(request.outlived_call, true)) {
      protocol_error(
          {.cause = Cause::request_left_open,
           .message = fmt::format("returned with its {} still open, on a communicator of its own",
                                  request_text(request)),
           .warning = true});
    }
    stop_matching();
    ++entry;
  }
}

void Layer::maybe_pause(std::uint64_t one_in) {
  if (sleeps_left_ == 0 || !random_.one_in(one_in)) return;
  --sleeps_left_;
  std::this_thread::sleep_for(std::chrono::microseconds(random_.between(1, 150)));
}

bool Layer::wait_for_competing_messages() {
  if (sleeps_left_ == 0) return false;
  --sleeps_left_;
  std::this_thread::sleep_for(std::chrono::microseconds(100));
  return true;
}

void Layer::protocol_error(ProtocolError broken) {
  for (const ProtocolError& known : protocol_errors_) {
    if (known.cause == broken.cause) return;
  }
  protocol_errors_.push_back(std::move(broken));
}

std::shared_ptr<const std::vector<int>> Layer::translation(MPI_Comm comm) {
  if (comm == comm_) return nullptr;
  auto& known = translations_[comm];
  if (!known) known = std::make_shared<const std::vector<int>>(ranks_within(comm_, comm));
  return known;
}

int Layer::rank_of(const Request& request, int peer) {
  if (!request.peers || peer < 0) return peer;
  const auto index = static_cast<std::size_t>(peer);
  return index < request.peers->size() ? (*request.peers)[index] : -1;
}

Request Layer::describe(const char* call, Direction direction, const Envelope& envelope) {
  int size = 0;
  // For a null type, the error must come from the user's own call, on the user's communicator.
  if (envelope.type != MPI_DATATYPE_NULL) PMPI_Type_size(envelope.type, &size);
  Request request{.call = call,
                  .direction = direction,
                  .peer = envelope.peer == MPI_ANY_SOURCE ? Activity::any_peer : envelope.peer,
                  .bytes = static_cast<std::size_t>(std::max(envelope.count, 0)) *
                           static_cast<std::size_t>(std::max(size, 0)),
                  .peers = translation(envelope.comm)};
  const ConstBytes used(static_cast<const std::byte*>(envelope.buffer),
                        envelope.buffer != nullptr ? request.bytes : 0);
  request.may_outlive_call = is_private(envelope.comm) && !overlap(used, callers_buffers_[0]) &&
                             !overlap(used, callers_buffers_[1]);
  if (strict() && envelope.buffer != nullptr && request.bytes > 0 &&
      contiguous(envelope.type, size)) {
    request.buffer = {static_cast<std::byte*>(const_cast<void*>(envelope.buffer)), request.bytes};
  }
  return request;
}

void Layer::open(Request& request) {
  activity_->transfer();
  const bool sending = request.direction == Direction::sending;
  if (sending) {
    const auto to = static_cast<std::size_t>(rank_of(request, request.peer));
    note_use(request.call, static_cast<int>(to));
    if (to < sent_.size()) {
      if (to != static_cast<std::size_t>(rank_)) sent_[to] += {request.bytes, 1};
      ++ledger_[to].first;
    } else {
      mark_unseen_messages();
    }
  }
  if (request.buffer.empty() || requests_.size() > max_compared_requests) return;
  for (auto& [handle, other] : requests_) {
    if (overlap(request.buffer, other.buffer) &&
        !(sending && other.direction == Direction::sending)) {
      protocol_error({Cause::buffer_in_flight,
                      fmt::format("gave its {} a buffer that an unfinished {} still owns",
                                  request_text(request), request_text(other))});
    }
  }
}

void* Layer::redirect_to_shadow(Request& request, void* buffer) {
  if (request.buffer.empty()) return buffer;
  // The shadow starts as a copy, because a short message must leave the rest of the buffer as it
  // was.
  request.shadow = std::make_unique_for_overwrite<std::byte[]>(request.bytes);
  std::memcpy(request.shadow.get(), buffer, request.bytes);
  std::memset(buffer, 0xdb, request.bytes);
  return request.shadow.get();
}

void Layer::release_buffer(Request& request) {
  if (request.buffer.empty()) return;
  if (digest_of(request.buffer) != request.digest) {
    protocol_error(
        {Cause::buffer_in_flight,
         fmt::format("changed the buffer of its {} before completing it", request_text(request))});
  }
  if (request.shadow) std::memcpy(request.buffer.data(), request.shadow.get(), request.bytes);
  request.buffer = {};
}

void Layer::close(Request& request, const MPI_Status& status) {
  if (std::exchange(request.closed, true)) return;
  activity_->transfer();
  deliver_freed_receives();
  int cancelled = 0;
  if (request.cancelled) PMPI_Test_cancelled(&status, &cancelled);
  if (request.direction == Direction::sending && cancelled != 0) mark_unseen_messages();
  if (request.direction != Direction::receiving || cancelled != 0) return;
  const int source = request.peer == Activity::any_peer ? status.MPI_SOURCE : request.peer;
  const auto from = static_cast<std::size_t>(rank_of(request, source));
  if (from < ledger_.size()) {
    ++ledger_[from].second;
  } else {
    mark_unseen_messages();
  }
}

void Layer::track(MPI_Request handle, Request request) {
  if (!request.buffer.empty()) request.digest = digest_of(request.buffer);
  requests_.emplace(handle, std::move(request));
}

Request* Layer::tracked(MPI_Request handle) {
  const auto found = requests_.find(handle);
  return found == requests_.end() ? nullptr : &found->second;
}

void Layer::completed(MPI_Request handle, const MPI_Status& status) {
  const auto found = requests_.find(handle);
  if (found == requests_.end()) return;
  release_buffer(found->second);
  close(found->second, status);
  requests_.erase(found);
}

void Layer::seen_complete(MPI_Request handle, const MPI_Status& status) {
  for (auto [entry, end] = requests_.equal_range(handle); entry != end; ++entry) {
    release_buffer(entry->second);
    close(entry->second, status);
    entry->second.tested = true;
  }
}

bool Layer::abandon(MPI_Request handle) {
  const auto found = requests_.find(handle);
  if (found == requests_.end()) return false;
  Request request = std::move(found->second);
  requests_.erase(found);
  // A freed send is safe, since a reply can show that it arrived.
  if (request.direction != Direction::receiving || request.closed) return false;
  stop_matching();
  if (!request.cancelled) {
    protocol_error(
        {.cause = Cause::freed_receive,
         .message = fmt::format("freed its unfinished {}, and so cannot tell when it is complete",
                                request_text(request)),
         .warning = true});
  }
  if (!request.shadow) return false;
  // The user may look at the buffer from now on, so it gets back what it held.
  std::memcpy(request.buffer.data(), request.shadow.get(), request.bytes);
  freed_receives_.emplace_back(handle, std::move(request));
  deliver_freed_receives();
  return true;
}

void Layer::deliver_freed_receives() {
  std::erase_if(freed_receives_, [](auto& freed) {
    auto& [handle, request] = freed;
    int done = 0;
    int cancelled = 0;
    MPI_Status status{};
    PMPI_Test(&handle, &done, &status);
    if (done != 0) PMPI_Test_cancelled(&status, &cancelled);
    if (done != 0 && cancelled == 0)
      std::memcpy(request.buffer.data(), request.shadow.get(), request.bytes);
    return done != 0;
  });
}

void Layer::poll(const Request* request) {
  if (request == nullptr) return activity_->poll(Direction::none, Activity::any_peer, 0);
  activity_->poll(request->direction, request->peer, request->bytes);
}

int Layer::finish(MPI_Request handle, Request& request, MPI_Status* status) {
  MPI_Status own{};
  for (int done = 0; done == 0;) {
    const int code = PMPI_Test(&handle, &done, &own);
    if (code != MPI_SUCCESS) return code;
    if (done == 0) poll(&request);
  }
  close(request, own);
  if (status != MPI_STATUS_IGNORE) *status = own;
  return MPI_SUCCESS;
}

int Layer::unlikely_source(int tag, MPI_Comm comm) {
  const auto peers = translation(comm);
  const auto size = static_cast<int>(peers ? peers->size() : sent_.size());
  std::vector<int> arrived;
  for (int round = 0; round < 3; ++round) {
    arrived.clear();
    for (int source = 0; source < size; ++source) {
      int found = 0;
      PMPI_Iprobe(source, tag, comm, &found, MPI_STATUS_IGNORE);
      if (found != 0) arrived.push_back(source);
    }
    if (arrived.size() > 1 || size <= 2 || !wait_for_competing_messages()) break;
  }
  if (arrived.empty()) return MPI_ANY_SOURCE;
  // Prefer a rank that a wildcard has already matched in this call. Code is least likely to expect
  // a second message from one rank while another rank's first is still waiting.
  random_.shuffle(arrived);
  const auto again = std::find_first_of(arrived.begin(), arrived.end(), wildcard_matches_.begin(),
                                        wildcard_matches_.end());
  if (again != arrived.end()) return *again;
  wildcard_matches_.push_back(arrived[0]);
  return arrived[0];
}

}  // namespace lockstep::mpi
