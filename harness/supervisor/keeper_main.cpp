// lockstep-keeper FOLDER COPIES GRACE_MS COMMAND...
//
// Runs a launch, and clears up after it whatever becomes of the supervisor. Its standard input is
// a socket to the supervisor. It reports there each child that ends; when the socket closes, it
// kills every process that descends from the launch and removes the launch's folder.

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

void tell(const std::string& line) {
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
  tell(reason);
  ::_exit(127);
}

/// Orphans become this process's children, so killing children until none is left gets them all.
void kill_descendants() {
  const pid_t self = ::getpid();
  do {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
      const int pid = lockstep::leading_number(entry.path().filename().c_str());
      std::string status;
      if (pid <= 0 || !std::getline(std::ifstream(entry.path() / "stat"), status, '\0')) continue;
      // "pid (name) S parent", where the name may hold anything.
      const std::size_t name_end = status.rfind(')');
      if (name_end != std::string::npos && lockstep::leading_number(&status[name_end + 4]) == self)
        ::kill(pid, SIGKILL);
    }
    if (::wait(nullptr) < 0 && errno == ECHILD) return;
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  } while (true);
}

/// Reaps what has ended, and reports those of `children`.
void reap(std::set<pid_t>& children) {
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (children.erase(ended) == 0) continue;
    tell(WIFEXITED(status) ? "ended with status " + std::to_string(WEXITSTATUS(status))
                           : "was killed by signal " + std::to_string(WTERMSIG(status)));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only when memory runs out
  if (argc < 5) return 2;
  // Signals that are meant for the whole job must not stop the clearing up.
  sigset_t held;
  ::sigemptyset(&held);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) ::sigaddset(&held, signal);
  ::sigprocmask(SIG_BLOCK, &held, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (::mkdir(argv[1], 0700) != 0) {
    tell(std::string("could not be started: cannot make ") + argv[1] + ": " + std::strerror(errno));
    return 1;
  }

  std::set<pid_t> children;
  for (int rank = 0; rank < lockstep::leading_number(argv[2]); ++rank) {
    const pid_t child = spawn(&argv[4], rank);
    if (child < 0) tell(std::string("could not be started: ") + std::strerror(errno));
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
