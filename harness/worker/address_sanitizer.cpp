#include "harness/worker/address_sanitizer.hpp"

#include <dlfcn.h>

#include "collectives/support/shared_library.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_report_lines = 30;

Cause cause_of_report(const std::string& kind) {
  if (kind == "heap-buffer-overflow") return Cause::heap_overrun;
  if (kind == "heap-use-after-free") return Cause::use_after_free;
  return kind == "double-free" || kind == "bad-free" ? Cause::bad_free : Cause::sanitizer_report;
}

}  // namespace

std::string missing_sanitizer_runtime(const std::string& library_path) {
  if (::dlsym(RTLD_DEFAULT, "__asan_init") != nullptr ||
      !contains(DynamicSymbols(library_path).imported, "__asan_init"))
    return "";
  for (const auto& [name, file] : dependencies_alone(library_path)) {
    if (name.starts_with("libasan") || name.starts_with("libclang_rt.asan")) return file;
  }
  return "";
}

void configure_sanitizer() {
  // MPI libraries leak at exit, and Lockstep's own handlers know the guards round the buffers.
  std::string options =
      "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:color=never:"
      "print_legend=0:allocator_may_return_null=1:quarantine_size_mb=32";
  if (const char* users = std::getenv("ASAN_OPTIONS")) options += std::string(":") + users;
  ::setenv("ASAN_OPTIONS", options.c_str(), 1);
}

void listen_to_sanitizer(void (*listener)(const char* report)) {
  if (void* hook = ::dlsym(RTLD_DEFAULT, "__asan_set_error_report_callback"))
    reinterpret_cast<void (*)(decltype(listener))>(hook)(listener);
}

Stop stop_of_sanitizer_report(std::string_view report) {
  constexpr std::string_view summary = "SUMMARY: AddressSanitizer: ";
  Stop stop{.kind = Stop::Kind::own_memory};
  std::string kind = "an error";
  bool is_in_own_frames = false;
  for (const std::string& line : split(printable(report), '\n')) {
    if (line.starts_with(summary)) {
      kind = split(line.substr(summary.size()), ' ').at(0);
      break;
    }
    // Each stack ends in Lockstep's own frames, and those of the C library that started it.
    is_in_own_frames = line.starts_with("    #") &&
                       (is_in_own_frames || line.find("__libc_start") != std::string::npos);
    const bool is_own = is_in_own_frames || line.find("lockstep-worker") != std::string::npos;
    if (!is_own && line.find_first_not_of("= ") != std::string::npos &&
        stop.notes.size() < max_report_lines)
      stop.notes.push_back("| " + line.substr(0, 300));
  }
  stop.cause = cause_of_report(kind);
  stop.detail = "was stopped by AddressSanitizer: " + kind;
  if (stop.cause == Cause::sanitizer_report) stop.error_kind = kind;
  return stop;
}

}  // namespace lockstep
