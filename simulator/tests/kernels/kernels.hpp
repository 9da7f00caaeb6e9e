#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "simulator/tests/kernels/portable.hpp"
#include "simulator/tests/rig.hpp"

namespace lockstep::sim {

/// A rig that has loaded kernels.cu.
struct Kernels : Rig {
  explicit Kernels(std::uint64_t seed = 0, int gpus = 1) : Kernels({.seed = seed}, gpus) {}

  Kernels(const Conditions& conditions, int gpus) : Rig(conditions, gpus) {
    static const std::string ptx = whole_file(LOCKSTEP_PTX);
    load(ptx);
  }

  /// Runs what was queued, which must cause no incident, and returns the words at `address`.
  std::vector<int> results(Address address, std::size_t count) {
    EXPECT_EQ(text_of(finish()), "");
    return download(address, count);
  }

  /// Runs what was queued, which must cause one incident of this kind, and returns its text.
  std::string incident(Incident::Kind kind) {
    const std::vector<Incident> incidents = finish();
    EXPECT_TRUE(incidents.size() == 1 && incidents[0].kind == kind) << text_of(incidents);
    return text_of(incidents);
  }
};

/// Matches a text that names the line of kernels.cu that has this comment.
inline auto names_line(const std::string& comment) {
  const std::string source = whole_file(LOCKSTEP_SOURCE_DIR "/simulator/tests/kernels/kernels.cu");
  const std::string before = source.substr(0, source.find("// " + comment));
  return testing::HasSubstr("kernels.cu:" + std::to_string(std::ranges::count(before, '\n') + 1));
}

template <class Index, class Function>
std::vector<int> tabulate(Index count, Function function) {
  std::vector<int> values;
  for (Index i = 0; i < count; ++i) values.push_back(static_cast<int>(function(i)));
  return values;
}

}  // namespace lockstep::sim
