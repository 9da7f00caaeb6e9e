#include <csignal>
#include <cstring>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "harness/control/messages.hpp"

namespace lockstep {
namespace {

std::string signal_name(int signal) {
  static const std::map<int, std::string> names{{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},
                                                {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},
                                                {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}};
  const auto found = names.find(signal);
  return fmt::format("{} ({})", found != names.end() ? found->second : std::to_string(signal),
                     ::strsignal(signal));
}

}  // namespace

Stop stop_of(int rank, const Crash& crash) {
  const std::string call(crash.call.data(), ::strnlen(crash.call.data(), crash.call.size()));
  const std::string where = call.empty() ? "" : " in " + printable(call);
  Stop stop{.kind = crash.sent_by_another ? Stop::Kind::vanished : Stop::Kind::crash,
            .rank = rank,
            .moment = crash.moment};
  if (crash.in_guard) {
    // Inside a buffer, only a read-only input can fault.
    const bool is_inside = crash.hit.offset >= 0 && std::cmp_less(crash.hit.offset, crash.hit.size);
    stop.kind = is_inside ? Stop::Kind::wrote_input : Stop::Kind::guard;
    stop.detail = fmt::format(
        "{} {}{}",
        crash.access == 'w'   ? "wrote"
        : crash.access == 'r' ? "read"
                              : "touched",
        describe_place(crash.hit.offset, crash.hit.size, crash.hit.input ? "input" : "output"),
        where);
    return stop;
  }
  stop.error_kind = signal_name(crash.signal);
  stop.detail = fmt::format("was the first to die, of {}{}", signal_name(crash.signal), where);
  if (crash.signal == SIGSEGV && crash.address != 0)
    stop.detail += fmt::format(", at address {:#x}", crash.address);
  return stop;
}

}  // namespace lockstep
