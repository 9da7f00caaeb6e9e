#pragma once

#include <functional>

#include "properties/cases/scope.hpp"

namespace lockstep {

struct Shrunk {
  Case tried;
  bool minimal;  ///< False if it had to stop first.
};

/// Walks RapidCheck's tree of simpler cases, and takes each that still fails.
Shrunk shrink(const Case& failing, const SupportedCases& supported,
              const std::function<bool(const Case&)>& still_fails,
              const std::function<bool()>& must_stop);

}  // namespace lockstep
