#pragma once

#include <string>
#include <vector>

#include "simulator/program/instruction.hpp"
#include "simulator/ptx/module.hpp"
#include "simulator/values/kernel_info.hpp"

namespace lockstep::sim {

struct SourceLine {
  std::string_view path{};
  std::uint64_t line = 0;
  std::int32_t caller = -1;  ///< The line into which this one was inlined. Its index is lower.
};

/// A part of some memory that may be touched, and what messages call it.
struct Region {
  std::string name{};
  std::size_t start = 0;
  std::size_t bytes = 0;
};

/// Shared addresses do not start at 0, so that a null pointer is a stray one.
constexpr std::size_t dynamic_shared_start = 1024;
constexpr std::size_t static_shared_start = 256 << 10;

/// A kernel with all its calls inlined, ready to run. It points into its module.
///
/// The code is ordered so that every loop is contiguous, and only a loop's branches go backwards.
/// Lanes that have diverged therefore meet again if those that are furthest behind always go first.
struct Program {
  KernelInfo info{};
  std::string name{};  ///< In full, so that it tells a template's instances apart.
  std::vector<Instruction> code{};
  std::vector<Row> constants{};
  std::size_t registers = first_free_register;
  std::size_t polling_loops = 0;
  std::vector<std::string_view> variables{};  ///< Those in global memory that it names.
  std::vector<Region> shared{};               ///< With gaps between them, which catch overruns.
  std::vector<SourceLine> lines{};

  /// Says where an instruction came from, such as "sync.cuh:12 from mine.cu:40 in my_kernel".
  std::string locate(const Instruction& instruction) const;
};

/// Throws Refusal if the kernel is missing, is beyond a limit, or needs what is not modelled.
Program link_kernel(const ptx::Module& module, std::string_view name);

/// Returns a C++ name without its parameters.
std::string full_name(std::string_view mangled);
/// The same for messages, without its namespaces or a long list of template arguments.
std::string readable_name(std::string_view mangled);

}  // namespace lockstep::sim
