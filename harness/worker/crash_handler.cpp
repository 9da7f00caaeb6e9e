#include "harness/worker/crash_handler.hpp"

#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "harness/worker/address_sanitizer.hpp"
#include "harness/worker/backtrace.hpp"
#include "harness/worker/rank_server.hpp"

namespace lockstep {
namespace {

// These are global because no argument can be passed to a signal handler.
thread_local RankServer* own_server = nullptr;
std::atomic<RankServer*> first_server = nullptr;
pid_t rank_process = 0;
void (*address_explainer)(Crash&) = nullptr;
std::atomic<bool> has_finished_work = false;

/// A child that the target has forked inherits the handlers, but its death must not be reported as
/// the rank's.
bool is_forked_child() { return ::getpid() != rank_process; }

RankServer& server() { return own_server != nullptr ? *own_server : *first_server; }

int access_of([[maybe_unused]] const void* context) {
#ifdef __x86_64__
  constexpr greg_t write_fault = 2;
  return (static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & write_fault) != 0
             ? 'w'
             : 'r';
#else
  return 0;
#endif
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (is_forked_child()) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  resume_faulted_backtrace();
  const bool faulted = info->si_code > 0;
  Crash crash{
      .signal = signal,
      .sent_by_another = !faulted && info->si_pid != ::getpid(),
      .address = faulted && signal == SIGSEGV ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0,
      .access = access_of(context)};
  if (address_explainer != nullptr && crash.address != 0) address_explainer(crash);
  record_backtrace(context, crash.frames);
  server().report_crash(crash);
}

void on_call_of_exit(int status, void* /*unused*/) {
  if (is_forked_child() || !server().busy()) return;
  // This handler is older than the target's library, so it runs after that library's destructors.
  if (has_finished_work) return server().send(Observation{});
  const std::string call = "exit(" + std::to_string(status) + ")";
  server().report_stop(Stop::Kind::exit, "called " + call, call);
}

}  // namespace

void report_deaths_to(RankServer& own) {
  own_server = &own;
  // The handler gets its own stack, because the signal may come from an overflow of the thread's
  // stack.
  thread_local std::array<char, 1 << 17> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  ::sigaltstack(&stack, nullptr);

  RankServer* none = nullptr;
  if (!first_server.compare_exchange_strong(none, &own)) return;
  rank_process = ::getpid();
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    ::sigaction(signal, &action, nullptr);
  ::on_exit(on_call_of_exit, nullptr);
  prepare_for_backtraces();
  listen_to_sanitizer(
      [](const char* report) { server().report_stop(stop_of_sanitizer_report(report)); });
}

void explain_addresses_with(void (*explainer)(Crash&)) { address_explainer = explainer; }

void expect_exit() { has_finished_work = true; }

}  // namespace lockstep
