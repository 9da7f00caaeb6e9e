#pragma once

#include <map>
#include <string>

#include "simulator/ptx/variable.hpp"
#include "simulator/values/work.hpp"

namespace lockstep::sim::ptx {

/// A kernel or a device function. Its body is not read until a kernel that needs it is launched,
/// since a library may hold hundreds of kernels.
struct Function {
  bool is_kernel = false;
  std::vector<Variable> results{};
  std::vector<Variable> parameters{};
  std::optional<Passage> body{};
  std::optional<Dim3> max_block{};
  std::optional<Dim3> required_block{};
  std::optional<Dim3> required_cluster{};
};

/// The PTX of one source file. All its parts point into its text, so it cannot be moved.
class Module {
 public:
  /// Throws Refusal.
  explicit Module(std::string ptx);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::string text;
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::map<std::uint64_t, std::string_view> files;  ///< The paths, by the numbers that `.loc` uses.
};

}  // namespace lockstep::sim::ptx
