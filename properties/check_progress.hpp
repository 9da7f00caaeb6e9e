#pragma once

#include "properties/check_report.hpp"

namespace lockstep {

/// What a check tells its caller while it runs. Either may be empty.
struct CheckProgress {
  /// Gets the report so far, the present world size, and whether a failure is being investigated.
  std::function<void(const CheckReport&, int world, bool investigating)> on_case{};
  /// Gets each finding as soon as it is confirmed. Where else it shows is not yet known.
  std::function<void(const Finding&)> on_finding{};
};

}  // namespace lockstep
