#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

// Turns addresses of code into the functions and source lines that they were compiled from.

namespace lockstep {

/// An address in a form that means the same in another process. It holds only plain bytes, so that
/// a signal handler can send it.
struct CodeAddress {
  std::array<char, 400> file{};  ///< The library or program; empty if the address lies in none.
  std::uintptr_t offset = 0;

  bool empty() const { return file[0] == '\0'; }
};

/// Finds the instruction at this address of this process. It allocates no memory.
CodeAddress locate_code(const void* instruction);
/// Does the same for the call that returns to this address.
CodeAddress locate_call(const void* return_address);

/// Returns lines such as "reduce at ring.c:42", one for the function and one for each function that
/// was inlined into it, the innermost first. Without debug information there is one line, such as
/// "reduce in libring.so".
std::vector<std::string> source_lines(const CodeAddress& address);
/// Returns the innermost of those lines that is not in a system header.
std::string source_line(const CodeAddress& address);

}  // namespace lockstep
