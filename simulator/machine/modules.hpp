#pragma once

#include <deque>

#include "simulator/machine/memories.hpp"

namespace lockstep::sim {

/// The code that hosts have loaded, and each GPU's copies of its variables.
class Modules {
 public:
  explicit Modules(Memories& memories) : memories_(memories) {}

  ModuleId load(HostId host, std::string_view ptx);
  KernelId load_kernel(ModuleId module, std::string_view name);
  const Program& program_of(KernelId kernel) const { return *kernel_at(kernel).program; }
  /// Returns the addresses of `Program::variables` on a GPU.
  std::vector<Address> variables_of(KernelId kernel, int gpu);
  std::optional<Mapping> variable(ModuleId module, int gpu, std::string_view name);

 private:
  /// What all hosts that load the same text share.
  struct Code {
    explicit Code(std::string_view text) : ptx(std::string(text)) {}

    ptx::Module ptx;
    std::map<std::string, Program, std::less<>> programs;
  };

  struct Instance {
    HostId host;
    Code* code;
    std::map<std::pair<int, std::string_view>, Address> variables{};
  };

  struct Kernel {
    ModuleId module;
    const Program* program;
  };

  const Kernel& kernel_at(KernelId kernel) const {
    return kernels_.at(static_cast<std::size_t>(kernel));
  }
  Address address_of(Instance& instance, int gpu, std::string_view name, int depth = 0);

  Memories& memories_;
  std::unordered_map<std::string_view, std::unique_ptr<Code>> code_by_text_;
  std::deque<Instance> instances_;
  std::vector<Kernel> kernels_;
};

}  // namespace lockstep::sim
