#include "harness/supervisor/keeper.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <random>

#include <fmt/core.h>

#include "harness/supervisor/interrupt.hpp"
#include "harness/targets/installation.hpp"
#include "harness/targets/launchers.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_output_bytes = 16 << 10;
constexpr std::size_t max_first_output_bytes = 1 << 20;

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

}  // namespace

std::string random_hex() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}", device(), device(), device());
}

void poll_interruptibly(std::vector<pollfd>& sources, double seconds) {
  throw_if_interrupted();
  ::poll(sources.data(), sources.size(), static_cast<int>(seconds * 1000));
  throw_if_interrupted();
}

Keeper::Keeper(const std::string& parent, bool verbose)
    : folder_(parent + "/lockstep-" + random_hex().substr(0, 12)), verbose_(verbose) {}

void Keeper::start(const LaunchPlan& plan) {
  std::array<int, 2> line{};
  std::array<int, 2> pipe{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line.data()) != 0 ||
      ::pipe2(pipe.data(), O_CLOEXEC) != 0) {
    throw EnvironmentError("cannot start workers: " + last_error());
  }
  lifeline_ = Descriptor(line[0]);
  output_ = Descriptor(pipe[0]);
  const Descriptor their_line(line[1]);
  const Descriptor their_output(pipe[1]);
  ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);

  std::vector<std::string> words{module_path("lockstep-keeper"), folder_,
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
  const int error = ::posix_spawn(&pid_, words[0].c_str(), &files, &attributes,
                                  pointers_to(words).data(), pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&files);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    pid_ = 0;
    throw EnvironmentError(
        fmt::format("cannot run {}: {}", words[0], std::generic_category().message(error)));
  }
}

Keeper::~Keeper() {
  lifeline_ = Descriptor();
  output_ = Descriptor();
  if (pid_ == 0) return;
  ::kill(pid_, SIGCONT);
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  if (!WIFSIGNALED(status)) return;
  // The keeper was killed, so the supervisor must clean up. The workers are still in the keeper's
  // process group.
  ::kill(-pid_, SIGKILL);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Keeper::read_report() {
  std::array<char, 512> report{};
  ::recv(lifeline_.get(), report.data(), report.size() - 1, 0);
  return report[0] != 0 ? split(report.data(), '\n')[0] : "lost its keeper";
}

void Keeper::read_output() {
  std::array<char, 4096> block{};
  // The loop is bounded, so that a target that prints without end cannot hold up the watchdog.
  for (int blocks = 0; blocks < 64 && output_; ++blocks) {
    const ssize_t length = ::read(output_.get(), block.data(), block.size());
    if (length == 0) output_ = Descriptor();
    if (length <= 0) break;
    if (verbose_) std::fwrite(block.data(), 1, static_cast<std::size_t>(length), stderr);
    printed_.append(block.data(), static_cast<std::size_t>(length));
    if (first_printed_.size() < max_first_output_bytes)
      first_printed_.append(block.data(), static_cast<std::size_t>(length));
  }
  if (printed_.size() > max_output_bytes) printed_.erase(0, printed_.size() - max_output_bytes);
}

std::string Keeper::recent_output(bool first) {
  std::vector<pollfd> source{{output_.get(), POLLIN, 0}};
  poll_interruptibly(source, 0.02);
  read_output();
  constexpr std::size_t max_lines = 8;
  std::vector<std::string> lines = split(printable(printed_), '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.find_first_not_of("- =") == std::string::npos;
  });
  if (lines.size() > max_lines && first) lines.resize(max_lines);
  if (lines.size() > max_lines) lines.erase(lines.begin(), lines.end() - max_lines);
  for (std::string& line : lines) line = printable(line.substr(0, 300));
  return joined(lines, "\n");
}

}  // namespace lockstep
