// lockstep-keeper FOLDER COPIES GRACE_MS COMMAND...
//
// Starts COPIES of COMMAND, and cleans up after them whatever happens to the supervisor. Its
// standard input is a socket to the supervisor, on which it reports each child that ends. When the
// socket closes, it gives the children GRACE_MS to end, kills every process that descends from
// them, and removes FOLDER.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "collectives/support/leading_number.hpp"

namespace {

namespace fs = std::filesystem;

void tell_supervisor(const std::string& line) {
  ::send(STDIN_FILENO, (line + "\n").data(), line.size() + 1, MSG_NOSIGNAL);
}

pid_t spawn(char** command, int rank) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::setenv("LOCKSTEP_RANK", std::to_string(rank).c_str(), 1);
  const int supervisor = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::signal(SIGPIPE, SIG_DFL);
  ::execvp(command[0], command);
  const std::string reason = std::string("could not be started: ") + std::strerror(errno);
  ::dup2(supervisor, STDIN_FILENO);
  tell_supervisor(reason);
  ::_exit(127);
}

/// This process is a subreaper, so orphans become its children. Killing children until none is left
/// therefore kills every descendant.
void kill_descendants() {
  const pid_t self = ::getpid();
  do {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
      const int pid = lockstep::leading_number(entry.path().filename().c_str());
      std::string status;
      if (pid <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), status, '\0')) continue;
      // The line reads "pid (name) S parent", and the name may hold any character.
      const std::size_t name_end = status.rfind(')');
      if (name_end != std::string::npos && lockstep::leading_number(&status[name_end + 4]) == self)
        ::kill(pid, SIGKILL);
    }
    if (::wait(nullptr) < 0 && errno == ECHILD) return;
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  } while (true);
}

/// Reaps every process that has ended, and reports those that are among `children`.
void reap(std::set<pid_t>& children) {
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (children.erase(ended) == 0) continue;
    tell_supervisor(WIFEXITED(status) ? "ended with status " + std::to_string(WEXITSTATUS(status))
                                      : "was killed by signal " + std::to_string(WTERMSIG(status)));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only when memory runs out
  if (argc < 5) return 2;
  // A signal that is sent to the whole job must not stop the clean-up.
  sigset_t held;
  ::sigemptyset(&held);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) ::sigaddset(&held, signal);
  ::sigprocmask(SIG_BLOCK, &held, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (::mkdir(argv[1], 0700) != 0) {
    tell_supervisor(std::string("could not be started: cannot make ") + argv[1] + ": " +
                    std::strerror(errno));
    return 1;
  }

  std::set<pid_t> children;
  for (int rank = 0; rank < lockstep::leading_number(argv[2]); ++rank) {
    const pid_t child = spawn(&argv[4], rank);
    if (child < 0) tell_supervisor(std::string("could not be started: ") + std::strerror(errno));
    if (child > 0) children.insert(child);
  }
  for (pollfd lifeline{STDIN_FILENO, POLLIN, 0}; ::poll(&lifeline, 1, 50) <= 0;) reap(children);

  // A scheduler's launcher must get the chance to release its allocation.
  for (int waited = 0; waited < lockstep::leading_number(argv[3]) && !children.empty();
       waited += 10) {
    ::usleep(10'000);
    reap(children);
  }
  kill_descendants();
  std::error_code ignored;
  fs::remove_all(argv[1], ignored);
}
