#include "simulator/runtime/link.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <thread>

namespace lockstep::sim {
namespace {

constexpr std::size_t max_batch_bytes = 64 << 10;
/// A rank may launch a kernel and never call the runtime again, and the kernel must still run.
constexpr int max_batch_milliseconds = 20;

thread_local bool runs_host_functions = false;

}  // namespace

Link::Link(File socket, std::function<void()> on_progress)
    : channel_(std::move(socket)), on_progress_(std::move(on_progress)) {
  std::thread(&Link::read_replies, this).detach();
  std::thread(&Link::run_host_functions, this).detach();
}

void Link::tell(Order order) {
  const std::string message = encode(Request{0, std::move(order)});
  const std::scoped_lock lock(sending_);
  channel_.queue(message);
  // If another thread is blocked, this may be what it waits for.
  if (unanswered_ > 0 || channel_.unsent_bytes() > max_batch_bytes) channel_.send_all();
}

void Link::tell(const Hello& hello) {
  const std::scoped_lock lock(sending_);
  channel_.queue(encode(Request{0, hello}));
  channel_.send_all();
}

void Link::flush() {
  const std::scoped_lock lock(sending_);
  channel_.send_all();
}

std::uint64_t Link::ask(decltype(Request::body) body) {
  const std::scoped_lock lock(sending_);
  ++unanswered_;
  channel_.queue(encode(Request{++requests_, std::move(body)}));
  channel_.send_all();
  return requests_;
}

Answer Link::await(std::uint64_t number) {
  for (std::unique_lock lock(hearing_);;) {
    if (std::exchange(heard_progress_, false) && on_progress_) {
      lock.unlock();
      on_progress_();
      lock.lock();
    }
    if (auto answer = answers_.extract(number)) return std::move(answer.mapped());
    if (server_has_gone_) {
      const Incident incident{.kind = Incident::Kind::refusal,
                              .message = "the simulator has ended unexpectedly"};
      return {number, Setback{incident, true}};
    }
    answered_.wait(lock);
  }
}

void Link::hang_up() {
  flush();
  ::shutdown(channel_.socket(), SHUT_RDWR);
}

void Link::read_replies() {
  for (bool is_there = true; is_there;) {
    pollfd watched{channel_.socket(), POLLIN};
    if (::poll(&watched, 1, max_batch_milliseconds) == 0) {
      flush();
      continue;
    }
    is_there = channel_.receive();
    while (const auto message = channel_.next()) take(decode_reply(*message));
  }
  const std::scoped_lock lock(hearing_);
  server_has_gone_ = true;
  answered_.notify_all();
}

void Link::take(Reply reply) {
  std::unique_lock lock(hearing_);
  if (const auto* begun = std::get_if<PauseBegun>(&reply)) {
    begun_pauses_.push_back(begun->pause);
    lock.unlock();
    return paused_.notify_one();
  }
  if (auto* answer = std::get_if<Answer>(&reply)) {
    --unanswered_;
    answers_[answer->number] = std::move(*answer);
  } else {
    heard_progress_ = true;
  }
  lock.unlock();
  answered_.notify_all();
}

void Link::on_pause(Ticket pause, std::function<void()> function) {
  const std::scoped_lock lock(hearing_);
  host_functions_[{pause.stream, pause.number}] = std::move(function);
}

bool Link::is_in_host_function() { return runs_host_functions; }

void Link::run_host_functions() {
  runs_host_functions = true;
  for (;;) {
    std::unique_lock lock(hearing_);
    paused_.wait(lock, [&] { return !begun_pauses_.empty(); });
    const Ticket pause = begun_pauses_.front();
    begun_pauses_.pop_front();
    const auto function = host_functions_.extract({pause.stream, pause.number});
    lock.unlock();
    function.mapped()();
    tell(Resume{pause});
    flush();
  }
}

}  // namespace lockstep::sim
