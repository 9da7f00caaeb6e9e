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

const char* verb_of(const Crash& crash) {
  return crash.access == 'w' ? "wrote" : crash.access == 'r' ? "read" : "touched";
}

std::vector<std::string> backtrace_of(const Crash& crash) {
  std::vector<std::string> lines;
  for (const CodeAddress& frame : crash.frames) {
    if (frame.empty()) break;
    for (const std::string& line : source_lines(frame))
      lines.push_back(fmt::format("#{} {}", lines.size(), line));
  }
  const auto has_line = [](const std::string& line) {
    return line.find(" at ") != std::string::npos;
  };
  if (!lines.empty() && std::ranges::none_of(lines, has_line))
    lines.emplace_back("a library that is compiled with -g shows its source lines here");
  return lines;
}

std::string describe_address(const Crash& crash) {
  std::string address = fmt::format(", at address {:#x}", crash.address);
  if (!crash.past_in_place) return address;
  return fmt::format(
      "{}, which is MPI_IN_PLACE{}: that marker was used as a buffer", address,
      *crash.past_in_place > 0 ? " plus " + counted(*crash.past_in_place, "byte") : "");
}

}  // namespace

Stop stop_of(int rank, const Crash& crash) {
  const std::string call(crash.call.data(), ::strnlen(crash.call.data(), crash.call.size()));
  const std::string where = call.empty() ? "" : " in " + printable(call);
  Stop stop{.kind = crash.sent_by_another ? Stop::Kind::vanished : Stop::Kind::crash,
            .rank = rank,
            .moment = crash.moment};
  if (!crash.sent_by_another) stop.notes = backtrace_of(crash);
  if (const auto& fault = crash.heap_fault) {
    stop.kind = Stop::Kind::own_memory;
    stop.cause = fault->cause;
    stop.detail = fault->describe(verb_of(crash)) + (where.empty() ? "" : ",") + where;
    std::ranges::copy(fault->history(), std::back_inserter(stop.notes));
    return stop;
  }
  if (crash.in_guard) {
    // Inside a buffer, only a read-only input can fault.
    const bool is_inside = crash.hit.offset >= 0 && std::cmp_less(crash.hit.offset, crash.hit.size);
    stop.kind = is_inside ? Stop::Kind::wrote_input : Stop::Kind::guard;
    stop.detail = fmt::format(
        "{} {}{}", verb_of(crash),
        describe_place(crash.hit.offset, crash.hit.size, crash.hit.input ? "input" : "output"),
        where);
    return stop;
  }
  stop.error_kind = signal_name(crash.signal);
  stop.detail = fmt::format("was the first to die, of {}{}", signal_name(crash.signal), where);
  if (crash.signal == SIGSEGV && crash.address != 0) stop.detail += describe_address(crash);
  return stop;
}

}  // namespace lockstep
