#include "properties/selftest/planted.hpp"

#include "properties/selftest/cuda_faults.hpp"
#include "properties/selftest/fault_injector.hpp"
#include "properties/selftest/kernel_faults.hpp"
#include "properties/selftest/mpi_faults.hpp"
#include "properties/selftest/schedule_faults.hpp"
#include "properties/selftest/trainer_faults.hpp"

namespace lockstep {

const std::vector<Planted>& planted_faults() {
  static const std::vector<Planted> all = [] {
    std::vector<Planted> faults;
    for (const InjectedFault& injected_fault : injected_faults())
      faults.push_back(injected_fault.planted);
    for (const TrainerFault& fault : trainer_faults()) {
      faults.emplace_back(fault.planted).kind = Planted::Kind::in_trainer;
    }
    for (const Planted& fault : mpi_faults()) faults.push_back(fault);
    for (const Planted& fault : schedule_faults()) faults.push_back(fault);
    for (const Planted& fault : kernel_faults()) faults.push_back(fault);
    for (const Planted& fault : cuda_faults()) faults.push_back(fault);
    return faults;
  }();
  return all;
}

const Planted& find_planted(std::string_view name) {
  std::vector<std::string> names;
  for (const Planted& fault : planted_faults()) {
    if (fault.name == name) return fault;
    names.push_back(fault.name);
  }
  throw UsageError(unknown_word("planted fault", name, names));
}

std::string symbol_of(std::string name) {
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

}  // namespace lockstep
