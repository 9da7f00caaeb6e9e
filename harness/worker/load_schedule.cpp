#include "harness/worker/load_schedule.hpp"

#include "properties/planted/schedule_faults.hpp"

namespace lockstep {

std::optional<ScheduleSource> load_schedule(const Target& target) {
  constexpr std::string_view planted = "planted:";
  if (target.library.empty()) {
    return ScheduleSource(target.name.starts_with(planted)
                              ? faulty_algorithm(target.name.substr(planted.size()))
                              : find_algorithm(target.name));
  }
  if (is_schedule_file(target.library)) return ScheduleSource::read(target.library);
  auto source = ScheduleSource::load(target.library, target.name);
  if (!source && target.has_schedule()) {
    throw UsageError("'" + target.library +
                     "' has no such schedule, and only a schedule can be given a transport");
  }
  return source;
}

}  // namespace lockstep
