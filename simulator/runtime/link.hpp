#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "simulator/server/channel.hpp"
#include "simulator/server/messages.hpp"

namespace lockstep::sim {

/// A process's connection to the server. Its threads share one, because the order in which they
/// queue work matters. Any thread may use it, and it lasts as long as the process.
class Link {
 public:
  /// One of its threads reads the server's replies, and the other runs host functions.
  static constexpr int threads = 2;

  Link(File socket, std::function<void()> on_progress);
  ~Link() = delete;

  /// Sends a message with the next request, or some milliseconds from now if none comes.
  void tell(Order order);
  void tell(const Hello& hello);
  /// Runs `function` when this pause begins, and then resumes its stream.
  void on_pause(Ticket pause, std::function<void()> function);
  static bool is_in_host_function();

  /// Sends a question or a blocking request, and returns the number of its answer.
  std::uint64_t ask(decltype(Request::body) body);
  Answer await(std::uint64_t number);
  void hang_up();

 private:
  void flush();
  void read_replies();
  void take(Reply reply);
  [[noreturn]] void run_host_functions();

  Channel channel_;
  std::function<void()> on_progress_;

  std::mutex sending_;
  std::uint64_t requests_ = 0;
  std::atomic<int> unanswered_ = 0;

  std::mutex hearing_;  ///< Guards all that follows.
  std::condition_variable answered_;
  std::map<std::uint64_t, Answer> answers_;
  bool heard_progress_ = false;
  bool server_has_gone_ = false;
  std::condition_variable paused_;
  std::deque<Ticket> begun_pauses_;
  std::map<std::pair<StreamId, std::uint32_t>, std::function<void()>> host_functions_;
};

}  // namespace lockstep::sim
