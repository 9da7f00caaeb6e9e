#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "harness/cli/commands.hpp"
#include "harness/process/interrupt.hpp"

namespace {

int complain(const char* message, int code) {
  std::fprintf(stderr, "lockstep: %s\n", lockstep::printable(message).c_str());
  return code;
}

/// A socket for each rank, and a few more inside each MPI launcher.
void allow_many_files() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur =
      std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 8 * lockstep::max_world));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace lockstep;
  catch_interrupts();
  allow_many_files();
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would make our children unwaitable.
  try {
    return run_command_line(argc, argv);
  } catch (const UsageError& error) {
    return complain(error.what(), exit_usage);
  } catch (const Interrupted& interrupted) {
    return complain(interrupted.what(), 128 + interrupted.signal);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", exit_could_not_run);
  } catch (const std::exception& error) {
    return complain(error.what(), exit_could_not_run);
  }
}
