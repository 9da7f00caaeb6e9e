// A Python rank loads this to report a fatal signal with its address, which Python cannot do.

#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it makes glibc declare REG_ERR

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

// These are global because no argument can be passed to a signal handler.
static int worker_socket;
static pid_t rank_process;
static char spare_stack[1 << 16];

static int access_of(const void* context) {
#ifdef __x86_64__
  const greg_t write_fault = 2;
  return (((const ucontext_t*)context)->uc_mcontext.gregs[REG_ERR] & write_fault) != 0 ? 'w' : 'r';
#else
  (void)context;
  return 0;
#endif
}

static void on_signal(int number, siginfo_t* info, void* context) {
  // The death of a child that the target has forked is not the rank's.
  if (getpid() != rank_process) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  const int faulted = info->si_code > 0;
  char line[160];
  // glibc formats integers without a lock or an allocation.
  const int length =
      snprintf(line, sizeof line,
               "{\"kind\":\"signal\",\"signal\":%d,\"address\":%ju,\"access\":%d,\"sent\":%s}\n",
               number, faulted && number == SIGSEGV ? (uintmax_t)(uintptr_t)info->si_addr : 0,
               access_of(context), !faulted && info->si_pid != getpid() ? "true" : "false");
  if (write(worker_socket, line, (size_t)length) < 0) _exit(1);
  // If the rank died, its peers would raise errors that might be reported before this one.
  for (;;) pause();
}

void lockstep_report_signals(int socket) {
  worker_socket = socket;
  rank_process = getpid();
  // The signal may come from an overflow of the thread's stack.
  const stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
  sigaltstack(&stack, NULL);
  struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK};
  action.sa_sigaction = on_signal;
  const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; ++i) sigaction(fatal[i], &action, NULL);
}
