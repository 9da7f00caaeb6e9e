#include "harness/worker/load_schedule.hpp"

#include "properties/selftest/kernel_faults.hpp"
#include "properties/selftest/schedule_faults.hpp"

namespace lockstep {

constexpr std::string_view planted_prefix = "planted:";

std::optional<Kernel> load_kernel(const Target& target) {
  if (target.kind != Target::Kind::kernel && target.kind != Target::Kind::plugin)
    return std::nullopt;
  if (target.library.empty()) {
    return target.name.starts_with(planted_prefix)
               ? faulty_kernel(target.name.substr(planted_prefix.size()))
               : *find_kernel(target.name);
  }
  auto kernel = load_kernel(target.library, target.name);
  if (!kernel && target.kind == Target::Kind::kernel)
    throw UsageError("'" + target.library + "' has no such kernel, and only a kernel runs @shm");
  return kernel;
}

std::optional<ScheduleSource> load_schedule(const Target& target) {
  if (target.library.empty()) {
    return ScheduleSource(target.name.starts_with(planted_prefix)
                              ? faulty_algorithm(target.name.substr(planted_prefix.size()))
                              : find_algorithm(target.name));
  }
  if (is_schedule_file(target.library)) return ScheduleSource::read(target.library);
  auto source = ScheduleSource::load(target.library, target.name);
  if (!source && target.kind == Target::Kind::schedule) {
    throw UsageError("'" + target.library +
                     "' has no such schedule, and only a schedule can be given a transport");
  }
  return source;
}

}  // namespace lockstep
