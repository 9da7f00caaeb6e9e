#include "harness/worker/backtrace.hpp"

#include <execinfo.h>
#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <string_view>

namespace lockstep {
namespace {

thread_local sigjmp_buf* interrupted_walk = nullptr;

const void* faulting_instruction(const void* context) {
  [[maybe_unused]] const mcontext_t& registers =
      static_cast<const ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  return reinterpret_cast<const void*>(registers.gregs[REG_RIP]);
#elif defined(__aarch64__)
  return reinterpret_cast<const void*>(registers.pc);
#else
  return nullptr;
#endif
}

void walk_stack(std::span<void*> addresses) {
  sigjmp_buf resume;
  interrupted_walk = &resume;
  if (sigsetjmp(resume, 1) == 0) ::backtrace(addresses.data(), static_cast<int>(addresses.size()));
  interrupted_walk = nullptr;
}

/// The C and C++ libraries start every thread, so their frames at the bottom say nothing.
bool is_in_runtime(const CodeAddress& frame) {
  const std::string_view file = frame.file.data();
  return std::ranges::any_of(
      std::array{"/libc.so", "/libstdc++.so", "/ld-linux", "/libasan.so"},
      [&](const char* name) { return file.find(name) != std::string_view::npos; });
}

}  // namespace

void prepare_for_backtraces() {
  std::array<void*, 1> addresses{};
  walk_stack(addresses);
}

void record_backtrace(const void* context, std::span<CodeAddress> frames) {
  std::array<void*, 96> addresses{};
  walk_stack(addresses);
  const CodeAddress own = locate_code(reinterpret_cast<const void*>(&record_backtrace));
  // The frames before the fault are the handler's.
  auto* const fault = std::ranges::find(addresses, faulting_instruction(context));
  std::size_t count = 0;
  for (auto* address = fault; address != addresses.end() && count < frames.size(); ++address) {
    const CodeAddress frame = address == fault ? locate_code(*address) : locate_call(*address);
    if (!frame.empty() && frame.file != own.file) frames[count++] = frame;
  }
  while (count > 0 && is_in_runtime(frames[count - 1])) frames[--count] = {};
}

void resume_faulted_backtrace() {
  if (interrupted_walk != nullptr) siglongjmp(*interrupted_walk, 1);
}

}  // namespace lockstep
