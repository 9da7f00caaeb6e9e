#pragma once

#include <functional>

#include "properties/cases/scope.hpp"

namespace lockstep {

struct ShrinkResult {
  Case tried;
  bool minimal;  ///< It is false if shrinking was stopped before it had finished.
};

/// Searches RapidCheck's tree of simpler cases, and moves to each one that still fails.
ShrinkResult shrink(const Case& failing, const SupportedCases& supported,
                    const std::function<bool(const Case&)>& still_fails,
                    const std::function<bool()>& must_stop);

}  // namespace lockstep
