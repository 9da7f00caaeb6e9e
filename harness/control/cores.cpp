#include "harness/control/cores.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/core.h>

namespace lockstep {
namespace {

cpu_set_t allowed_processors() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

bool is_first_of_its_core(std::size_t processor) {
  std::size_t first = processor;
  std::ifstream(
      fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", processor)) >>
      first;
  return first == processor;
}

}  // namespace

std::vector<std::size_t> own_processors() {
  const cpu_set_t allowed = allowed_processors();
  std::vector<std::size_t> processors;
  for (std::size_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  }
  std::stable_partition(processors.begin(), processors.end(), is_first_of_its_core);
  return processors;
}

int usable_cores() {
  const cpu_set_t allowed = allowed_processors();
  long cores = CPU_COUNT(&allowed);
  long quota = 0;
  long period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, quota / period);
  return static_cast<int>(std::max(cores, 1L));
}

void stay_near(const std::string& device_folder, int ranks) {
  const cpu_set_t allowed = allowed_processors();
  cpu_set_t near{};
  // The list has the form "0-27,56-83,90".
  std::ifstream list(device_folder + "/local_cpulist");
  for (std::size_t first = 0; list >> first; list.ignore()) {
    std::size_t last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (std::size_t processor = first; processor <= last && processor < CPU_SETSIZE; ++processor) {
      if (CPU_ISSET(processor, &allowed)) CPU_SET(processor, &near);
    }
  }
  if (CPU_COUNT(&near) >= ranks) ::sched_setaffinity(0, sizeof near, &near);
}

Pinned::Pinned(std::optional<int> index) {
  if (!index) return;
  const cpu_set_t allowed = allowed_processors();
  thread_local const std::vector<std::size_t> processors = own_processors();
  if (processors.empty()) return;
  cpu_set_t one{};
  CPU_SET(processors[static_cast<std::size_t>(*index) % processors.size()], &one);
  if (::sched_setaffinity(0, sizeof one, &one) == 0) before_ = allowed;
}

Pinned::~Pinned() {
  if (before_) ::sched_setaffinity(0, sizeof *before_, &*before_);
}

}  // namespace lockstep
