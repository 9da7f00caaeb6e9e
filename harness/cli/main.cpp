#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "harness/cli/commands.hpp"
#include "harness/results/results.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/outer_launcher.hpp"

namespace {

int report_error(const char* message, int code) {
  std::fprintf(stderr, "lockstep: %s\n", lockstep::printable(message).c_str());
  return code;
}

/// Raises the limit on open files. The supervisor needs a socket for each rank, and an MPI launcher
/// needs a few more for each.
void allow_many_files() {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur =
      std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 8 * lockstep::max_world));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

int run_command_line(int argc, char** argv) {
  using namespace lockstep;
  std::vector<std::string> arguments(argv + 1, argv + argc);
  take_over_launch(arguments);
  const int code = dispatch(
      {check_command(), replay_command(), prove_command(), trace_command(), train_command(),
       bench_command(), import_command(), compare_command(), export_command(), report_command(),
       plan_command(), selftest_command(), list_command()},
      "Lockstep checks that collectives are right, and finds the smallest case where they are not.",
      "Examples:\n"
      "  lockstep check                                  the built-in algorithms and trainers\n"
      "  lockstep check mpi                              the installed MPI library\n"
      "  lockstep check mpi:./libmine.so:my_allreduce    your own function\n"
      "  lockstep prove ring schedule.xml                every input and interleaving\n"
      "  lockstep train my_script.py --ranks 2           your PyTorch script against one process\n"
      "  lockstep train --ranks 4 --strategy fsdp\n"
      "  lockstep bench ring@mpi mpi --json new.json     which is faster?\n"
      "  lockstep compare old.json --to new.json         has it got slower?\n\n"
      "Exit codes: 0 everything holds, 1 a violation or regression, 2 bad usage or input, 3 could "
      "not "
      "run.",
      arguments);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return code;
  return report_error("cannot write to standard output",
                      code == exit_ok ? exit_could_not_run : code);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace lockstep;
  catch_interrupts();
  allow_many_files();
  // A closed pipe or a limit on file size then becomes an error that is reported, and no result is
  // lost to it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would make our children unwaitable.
  try {
    return run_command_line(argc, argv);
  } catch (const LeftToFirstCopy& left) {
    return report_error(left.message.c_str(), exit_ok);
  } catch (const UsageError& error) {
    return report_error(error.what(), exit_usage);
  } catch (const Interrupted& interrupted) {
    return report_error(interrupted.what(), 128 + interrupted.signal);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", exit_could_not_run);
  } catch (const std::exception& error) {
    return report_error(error.what(), exit_could_not_run);
  }
}
