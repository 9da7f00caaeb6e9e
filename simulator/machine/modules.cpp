#include "simulator/machine/modules.hpp"

#include <cstring>

namespace lockstep::sim {

ModuleId Modules::load(HostId host, std::string_view ptx) {
  auto known = code_by_text_.find(ptx);
  if (known == code_by_text_.end()) {
    auto code = std::make_unique<Code>(ptx);
    const std::string_view text = code->ptx.text;
    known = code_by_text_.emplace(text, std::move(code)).first;
  }
  instances_.push_back({host, known->second.get()});
  return static_cast<ModuleId>(instances_.size() - 1);
}

KernelId Modules::load_kernel(ModuleId module, std::string_view name) {
  Code& code = *instances_.at(static_cast<std::size_t>(module)).code;
  auto known = code.programs.find(name);
  if (known == code.programs.end())
    known = code.programs.emplace(name, link_kernel(code.ptx, name)).first;
  kernels_.push_back({module, &known->second});
  return static_cast<KernelId>(kernels_.size() - 1);
}

Address Modules::address_of(Instance& instance, int gpu, std::string_view name, int depth) {
  const auto refuse = [&](std::string_view what, std::string_view mend) {
    throw Refusal(
        fmt::format("the simulator does not model {} ({}); {}", what, readable_name(name), mend));
  };
  const auto declared = instance.code->ptx.variables.find(name);
  if (declared == instance.code->ptx.variables.end()) {
    refuse("a pointer to a function", "call the function by its name");
  }
  const ptx::Variable& variable = declared->second;
  if (variable.is_managed)
    refuse("a __managed__ variable", "use cudaMallocManaged, or a __device__ variable");
  if (variable.is_extern)
    refuse("a variable of another source file", "define it in the kernel's own");
  if (depth > max_ptx_nesting)
    refuse("so long a chain of variables that point to others", "set them up in a kernel");
  if (const auto made = instance.variables.find({gpu, variable.name});
      made != instance.variables.end()) {
    return made->second;
  }

  const ptx::InitialValue value = ptx::initial_value_of(variable);
  const Address address =
      memories_.allocate_with(instance.host, gpu, variable.bytes,
                              fmt::format("the variable '{}'", readable_name(name)), value.bytes);
  instance.variables[{gpu, variable.name}] = address;
  try {
    for (const auto& [at, target] : value.pointers) {
      Address pointer = 0;
      std::memcpy(&pointer, &value.bytes[at], sizeof pointer);
      pointer += address_of(instance, gpu, target, depth + 1);
      memories_.mapping_at(instance.host, address)
          ->allocation->poke(at, std::as_bytes(std::span(&pointer, 1)));
    }
  } catch (const Refusal&) {
    instance.variables.erase({gpu, variable.name});
    throw;
  }
  return address;
}

std::vector<Address> Modules::variables_of(KernelId kernel, int gpu) {
  Instance& instance = instances_.at(static_cast<std::size_t>(kernel_at(kernel).module));
  std::vector<Address> addresses;
  for (const std::string_view name : program_of(kernel).variables) {
    addresses.push_back(address_of(instance, gpu, name));
  }
  return addresses;
}

std::optional<Mapping> Modules::variable(ModuleId module, int gpu, std::string_view name) {
  Instance& instance = instances_.at(static_cast<std::size_t>(module));
  if (!instance.code->ptx.variables.contains(name)) return std::nullopt;
  return memories_.mapping_at(instance.host, address_of(instance, gpu, name));
}

}  // namespace lockstep::sim
