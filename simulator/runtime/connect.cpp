#include "simulator/runtime/connect.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include <fmt/core.h>

#include "simulator/server/server.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep::sim {
namespace {

constexpr auto time_to_join = std::chrono::seconds(120);

File new_socket() {
  return File(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

void start_server(const Membership& membership, const File& listener) {
  std::string path = membership.simulator;
  std::string world = std::to_string(membership.world);
  std::string grace = std::to_string(membership.grace.count());
  const std::array<char*, 4> arguments{path.data(), world.data(), grace.data()};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, listener.get(), listener_descriptor);
  const int error =
      ::posix_spawn(nullptr, path.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + path);
}

}  // namespace

File connect_to_shared_server(const Membership& membership) {
  // A socket's path has room for about 100 bytes, so the folder is named by a descriptor.
  const File folder(checked(::open(membership.folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                            "use the folder " + membership.folder));
  sockaddr_un named{.sun_family = AF_UNIX};
  fmt::format_to(named.sun_path, "/proc/self/fd/{}/simulator.socket", folder.get());
  const auto* address = reinterpret_cast<const sockaddr*>(&named);

  File socket = new_socket();
  if (membership.rank == 0) {
    const File listener = new_socket();
    ::unlink(named.sun_path);
    checked(::bind(listener.get(), address, sizeof named),
            "make its socket in " + membership.folder);
    checked(::listen(listener.get(), max_gpus), "listen");
    checked(::connect(socket.get(), address, sizeof named), "be reached");
    start_server(membership, listener);
    return socket;
  }
  const auto deadline = std::chrono::steady_clock::now() + time_to_join;
  while (::connect(socket.get(), address, sizeof named) != 0) {
    const bool is_early = errno == ENOENT || errno == ECONNREFUSED || errno == EINTR;
    if (!is_early || std::chrono::steady_clock::now() > deadline)
      checked(-1, "be reached, which rank 0 should have started");
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return socket;
}

File connect_to_own_server(int gpus, std::thread& thread) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  Service service{
      .gpus = gpus, .hosts = 1, .grace = Membership{}.grace, .connected = File(ends[1])};
  thread = std::thread([service = std::move(service)]() mutable {
    for (const Incident& incident : serve(std::move(service)).incidents) print_incident(incident);
  });
  return File(ends[0]);
}

void print_incident(const Incident& incident) {
  std::string text = "lockstep: " + incident.message + "\n";
  for (const std::string& note : incident.notes) text += "  " + note + "\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace lockstep::sim
