#pragma once

#include <string>

namespace lockstep {

inline std::string placement(bool in_place) { return in_place ? "in place" : "out of place"; }

}  // namespace lockstep
