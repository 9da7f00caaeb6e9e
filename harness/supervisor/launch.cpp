#include "harness/supervisor/launch.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <list>

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"

namespace lockstep {
namespace {

/// At most this many connections that have not sent the token are kept, in addition to one for each
/// rank.
constexpr std::size_t max_pending_connections = 256;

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

}  // namespace

Launch::Launch(Assignment assignment, const LaunchOptions& options, bool monitored)
    : verbose_(options.verbose),
      keeper_(temporary_folder(assignment.ranks), options.verbose),
      channels_(static_cast<std::size_t>(assignment.ranks)) {
  const bool remote = assignment.launched && !options.control_address.empty();
  const Listener listener =
      listen_at(remote ? options.control_address : "@lockstep-" + random_hex());
  assignment.address = listener.address;
  assignment.token = random_hex();
  assignment.folder = keeper_.folder();
  const LaunchPlan plan = plan_launch(assignment, options, monitored);
  keeper_.start(plan);
  await_ranks(listener, assignment.token, plan.command[0], options.launch_timeout);
}

void Launch::await_ranks(const Listener& listener, const std::string& token,
                         const std::string& program, double seconds) {
  const auto failure = [&](const std::string& what) {
    // A launcher prints the cause first and general advice after it, so the first lines are the
    // useful ones.
    const std::string output = keeper_.recent_output(true);
    return LaunchError(fmt::format("the launch of {} failed: {} {}{}{}",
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
    std::vector<pollfd> sources{{keeper_.lifeline(), POLLIN, 0},
                                {listener.socket.get(), POLLIN, 0},
                                {keeper_.output(), POLLIN, 0}};
    for (const PendingConnection& connection : pending)
      sources.push_back({connection.channel.descriptor(), POLLIN, 0});
    poll_interruptibly(sources, 0.1);
    keeper_.read_output();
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
      throw failure(keeper_.read_report());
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
  sources.push_back({keeper_.output(), POLLIN, 0});
  poll_interruptibly(sources, seconds);
  if (sources.back().revents != 0) keeper_.read_output();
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

}  // namespace lockstep
