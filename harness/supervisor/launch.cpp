#include "harness/supervisor/launch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <list>
#include <map>
#include <random>

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/targets/installation.hpp"
#include "harness/targets/launchers.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_output_bytes = 16 << 10;
/// At most this many connections that have not sent the token are kept, in addition to one for each
/// rank.
constexpr std::size_t max_pending_connections = 256;

std::string random_hex() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}", device(), device(), device());
}

/// Prefers /dev/shm if it has room, because MPI maps its shared segments from files in this folder.
std::string temporary_folder(int ranks) {
  struct statvfs space {};
  const std::uint64_t needed = std::uint64_t{6 << 20} * static_cast<std::uint64_t>(ranks);
  if (::access("/dev/shm", W_OK) == 0 && ::statvfs("/dev/shm", &space) == 0 &&
      space.f_bavail * space.f_bsize > needed) {
    return "/dev/shm";
  }
  std::error_code error;
  const auto folder = std::filesystem::temp_directory_path(error);
  return error ? "/tmp" : folder.string();
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool describes_allocation(const std::string& variable) {
  return std::any_of(known_launchers().begin(), known_launchers().end(),
                     [&](const LauncherVariables& launcher) {
                       return !launcher.allocation_prefix.empty() &&
                              variable.starts_with(launcher.allocation_prefix);
                     });
}

std::vector<std::string> environment_for(const LaunchPlan& plan) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (plan.hides_allocation && describes_allocation(text)) continue;
    variables[text.substr(0, text.find('='))] = text;
  }
  for (const auto& [name, value] : plan.environment)
    variables[name] = fmt::format("{}={}", name, value);
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, text] : variables) entries.push_back(text);
  return entries;
}

void poll_interruptibly(std::vector<pollfd>& sources, double seconds) {
  throw_if_interrupted();
  ::poll(sources.data(), sources.size(), static_cast<int>(seconds * 1000));
  throw_if_interrupted();
}

}  // namespace

void Launch::Keeper::start(const LaunchPlan& plan) {
  std::array<int, 2> line{};
  std::array<int, 2> pipe{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line.data()) != 0 ||
      ::pipe2(pipe.data(), O_CLOEXEC) != 0) {
    throw EnvironmentError("cannot start workers: " + last_error());
  }
  lifeline = Descriptor(line[0]);
  output = Descriptor(pipe[0]);
  const Descriptor their_line(line[1]);
  const Descriptor their_output(pipe[1]);
  ::fcntl(output.get(), F_SETFL, O_NONBLOCK);

  std::vector<std::string> words{module_path("lockstep-keeper"), folder,
                                 std::to_string(plan.copies),
                                 std::to_string(plan.grace_milliseconds)};
  words.insert(words.end(), plan.command.begin(), plan.command.end());
  std::vector<std::string> environment = environment_for(plan);
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, their_line.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, their_output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, their_output.get(), STDERR_FILENO);
  // The keeper gets its own session, so that Ctrl-C reaches only the supervisor and is not mistaken
  // for a crash of the workers.
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int error = ::posix_spawn(&pid, words[0].c_str(), &files, &attributes,
                                  pointers_to(words).data(), pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    pid = 0;
    throw EnvironmentError(
        fmt::format("cannot run {}: {}", words[0], std::generic_category().message(error)));
  }
}

Launch::Keeper::~Keeper() {
  lifeline = Descriptor();
  output = Descriptor();
  if (pid == 0) return;
  ::kill(pid, SIGCONT);
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  if (!WIFSIGNALED(status)) return;
  // The keeper was killed, so the supervisor must clean up. The workers are still in the keeper's
  // process group.
  ::kill(-pid, SIGKILL);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

Launch::Launch(Assignment assignment, const LaunchOptions& options, bool monitored)
    : verbose_(options.verbose), channels_(static_cast<std::size_t>(assignment.ranks)) {
  const bool remote = assignment.launched && !options.control_address.empty();
  const Listener listener =
      listen_at(remote ? options.control_address : "@lockstep-" + random_hex());
  assignment.address = listener.address;
  assignment.token = random_hex();
  keeper_.folder = temporary_folder(assignment.ranks) + "/lockstep-" + random_hex().substr(0, 12);
  assignment.folder = keeper_.folder;
  const LaunchPlan plan = plan_launch(assignment, options, monitored);
  keeper_.start(plan);
  await_ranks(listener, assignment.token, plan.command[0], options.launch_timeout);
}

void Launch::await_ranks(const Listener& listener, const std::string& token,
                         const std::string& program, double seconds) {
  const auto failure = [&](const std::string& what) {
    // A launcher prints the cause first and general advice after it, so the first lines are the
    // useful ones.
    const std::string output = recent_output(true);
    return EnvironmentError(fmt::format("the launch of {} failed: {} {}{}{}",
                                        counted(channels_.size(), "rank"), program, what,
                                        output.empty() ? "" : "\n", output));
  };
  const Stopwatch watch;
  struct PendingConnection {
    Channel channel;
    bool trusted = false;
  };
  std::list<PendingConnection> pending;
  for (std::size_t connected = 0; connected < channels_.size();) {
    std::vector<pollfd> sources{{keeper_.lifeline.get(), POLLIN, 0},
                                {listener.socket.get(), POLLIN, 0},
                                {keeper_.output.get(), POLLIN, 0}};
    for (const PendingConnection& connection : pending)
      sources.push_back({connection.channel.descriptor(), POLLIN, 0});
    poll_interruptibly(sources, 0.1);
    read_output();
    for (std::size_t taken = 0; taken < max_pending_connections; ++taken) {
      Descriptor socket = listener.accept();
      if (!socket) break;
      pending.push_back({Channel(std::move(socket))});
    }

    for (auto connection = pending.begin(); connection != pending.end();) {
      bool open = connection->channel.fill(false);
      // Nothing from a connection is decoded until it has sent the right token.
      if (const auto shown =
              connection->trusted ? std::nullopt : connection->channel.take_token(token))
        open = connection->trusted = *shown;
      const std::optional<Message> message =
          connection->trusted ? connection->channel.take() : std::nullopt;
      if (const Hello* hello = message ? std::get_if<Hello>(&*message) : nullptr) {
        const auto rank = static_cast<std::size_t>(hello->rank);
        if (hello->world != ranks() || rank >= channels_.size() || channels_[rank]) {
          throw failure(fmt::format(
              "started rank {} of a world of {}; is it the launcher of another MPI library?",
              hello->rank, hello->world));
        }
        channels_[rank] = std::move(connection->channel);
        locations_.push_back(hello->location);
        ++connected;
      }
      connection = message || !open ? pending.erase(connection) : std::next(connection);
    }
    while (pending.size() > channels_.size() + max_pending_connections) pending.pop_front();

    if (connected < channels_.size() && sources[0].revents != 0) {
      std::array<char, 512> report{};
      ::recv(keeper_.lifeline.get(), report.data(), report.size() - 1, 0);
      throw failure(report[0] != 0 ? split(report.data(), '\n')[0] : "lost its keeper");
    }
    if (watch.seconds() > seconds) {
      throw failure(fmt::format("had started {} of them after {} s; --launch-timeout allows more",
                                connected, seconds));
    }
  }
}

void Launch::send_to_all(const Message& message) {
  const std::string bytes = encode(message);
  // A failed send is ignored, because a rank that is gone is noticed when its socket is read.
  for (auto& channel : channels_) {
    if (channel) channel->send(std::string_view(bytes));
  }
}

void Launch::poll(double seconds, const Handler& handler) {
  const auto deliver = [&](std::size_t rank) {
    for (;;) {
      std::optional<Message> message;
      try {
        message = channels_[rank]->take();
      } catch (const std::exception&) {
        // A rank that sends garbage has damaged memory, so it is treated as gone.
        return false;
      }
      if (!message) return true;
      if (const Refusal* refusal = std::get_if<Refusal>(&*message)) {
        if (refusal->usage) throw UsageError(refusal->message);
        throw EnvironmentError(refusal->message);
      }
      handler(static_cast<int>(rank), std::move(message));
    }
  };

  std::vector<pollfd> sources;
  sources.reserve(channels_.size() + 1);
  for (const auto& channel : channels_)
    sources.push_back({channel ? channel->descriptor() : -1, POLLIN, 0});
  sources.push_back({keeper_.output.get(), POLLIN, 0});
  poll_interruptibly(sources, seconds);
  if (sources.back().revents != 0) read_output();
  for (std::size_t rank = 0; rank < channels_.size(); ++rank) {
    if (!channels_[rank]) continue;
    const bool open = sources[rank].revents == 0 || channels_[rank]->fill(false);
    if (deliver(rank) && open) continue;
    channels_[rank].reset();
    handler(static_cast<int>(rank), std::nullopt);
  }
}

bool Launch::quit(double seconds) {
  send_to_all(Quit{});
  const Stopwatch watch;
  while (std::any_of(channels_.begin(), channels_.end(),
                     [](const auto& channel) { return channel.has_value(); })) {
    if (watch.seconds() > seconds) return false;
    poll(0.02, [](int, const auto&) {});
  }
  if (verbose_) recent_output();
  return true;
}

void Launch::read_output() {
  std::array<char, 4096> block{};
  // The loop is bounded, so that a target that prints without end cannot hold up the watchdog.
  for (int blocks = 0; blocks < 64 && keeper_.output; ++blocks) {
    const ssize_t length = ::read(keeper_.output.get(), block.data(), block.size());
    if (length == 0) keeper_.output = Descriptor();
    if (length <= 0) break;
    if (verbose_) std::fwrite(block.data(), 1, static_cast<std::size_t>(length), stderr);
    output_.append(block.data(), static_cast<std::size_t>(length));
  }
  if (output_.size() > max_output_bytes) output_.erase(0, output_.size() - max_output_bytes);
}

std::string Launch::recent_output(bool first) {
  std::vector<pollfd> source{{keeper_.output.get(), POLLIN, 0}};
  poll_interruptibly(source, 0.02);
  read_output();
  constexpr std::size_t max_lines = 8;
  std::vector<std::string> lines = split(printable(output_), '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.find_first_not_of("- =") == std::string::npos;
  });
  if (lines.size() > max_lines && first) lines.resize(max_lines);
  if (lines.size() > max_lines) lines.erase(lines.begin(), lines.end() - max_lines);
  for (std::string& line : lines) line = printable(line.substr(0, 300));
  return joined(lines, "\n");
}

}  // namespace lockstep
