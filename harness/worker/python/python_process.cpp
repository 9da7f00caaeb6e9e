#include "harness/worker/python/python_process.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "collectives/support/errors.hpp"
#include "collectives/support/text.hpp"
#include "harness/control/sockets.hpp"

namespace lockstep {
namespace {

/// A call that has taken this long is looked at, and again after each such time.
constexpr int milliseconds_between_looks = 100;

Descriptor connect_to_python(const std::string& address) {
  try {
    return connect_to(address);
  } catch (const EnvironmentError&) {
    throw EnvironmentError("the Python process that starts the ranks has ended");
  }
}

void send_files(const Descriptor& socket, const std::vector<int>& files) {
  char byte = 0;
  iovec data{&byte, 1};
  const std::size_t bytes = files.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(bytes));
  const msghdr message{.msg_iov = &data,
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
  const cmsghdr header{CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(&control[CMSG_LEN(0)], files.data(), bytes);
  if (::sendmsg(socket.get(), &message, MSG_NOSIGNAL) != 1)
    throw EnvironmentError("cannot reach a Python rank: " + last_error());
}

/// A failure is ignored, because a rank that is gone is noticed when its socket is read.
void send_text(const Descriptor& socket, std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) text.remove_prefix(static_cast<std::size_t>(sent));
  }
}

}  // namespace

PythonProcess::PythonProcess(const std::string& server_address, const std::vector<int>& files,
                             Activity& activity)
    : rank_{connect_to_python(server_address)}, watcher_{Descriptor()}, activity_(activity) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw EnvironmentError("cannot make a socket: " + last_error());
  watcher_.socket = Descriptor(ends[0]);
  const Descriptor their_end(ends[1]);
  std::vector<int> all{STDOUT_FILENO, their_end.get()};
  all.insert(all.end(), files.begin(), files.end());
  send_files(rank_.socket, all);
}

std::optional<nlohmann::json> PythonProcess::Lines::next(int milliseconds) {
  static const nlohmann::json died{{"kind", "died"}};
  std::size_t end = arrived.find('\n');
  while (end == std::string::npos) {
    pollfd source{socket.get(), POLLIN, 0};
    if (::poll(&source, 1, milliseconds) <= 0) return std::nullopt;
    std::array<char, 4096> block{};
    const ssize_t length = ::recv(socket.get(), block.data(), block.size(), 0);
    if (length <= 0) return died;
    arrived.append(block.data(), static_cast<std::size_t>(length));
    end = arrived.find('\n');
  }
  nlohmann::json message = nlohmann::json::parse(arrived.substr(0, end), nullptr, false);
  arrived.erase(0, end + 1);
  // A rank that sends garbage has damaged its memory, so it is treated as gone.
  return message.is_object() ? message : died;
}

std::optional<nlohmann::json> PythonProcess::look(int milliseconds) {
  // The watcher cannot answer while native code holds the interpreter's lock, and a late answer
  // would be about an earlier moment.
  while (unanswered_looks_ > 0 && watcher_.next(0)) --unanswered_looks_;
  if (unanswered_looks_ > 0) return std::nullopt;
  send_text(watcher_.socket, "?");
  auto answer = watcher_.next(milliseconds);
  if (!answer) ++unanswered_looks_;
  return answer;
}

std::string PythonProcess::position() {
  const auto seen = look(3 * milliseconds_between_looks);
  return seen ? printable(seen->value("at", "")) : "";
}

nlohmann::json PythonProcess::ask(const nlohmann::json& request) {
  send_text(rank_.socket,
            request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  std::optional<Activity::Inside> inside;
  for (;;) {
    if (auto reply = rank_.next(milliseconds_between_looks)) {
      activity_.set_asleep(false);
      return *std::move(reply);
    }
    const auto seen = look(milliseconds_between_looks / 2);
    activity_.set_asleep(seen && seen->value("asleep", false));
    if (const std::string at = seen ? seen->value("at", "") : ""; !at.empty())
      inside.emplace(activity_, positions_.insert(printable(at)).first->c_str());
  }
}

}  // namespace lockstep
