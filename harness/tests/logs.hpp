#pragma once

#include <fmt/core.h>

#include "collectives/support/files.hpp"
#include "harness/import/import.hpp"
#include "harness/tests/program.hpp"

// What the tests of `import` share.
namespace lockstep::log_tests {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Import = Program;

inline std::string sample_text(const std::string& name) { return read_file(sample(name), 1 << 20); }

inline SpeedResults imported(const std::string& text, const LogHints& hints = {}) {
  SpeedResults results;
  import_log(text, "a.log", hints, results);
  return results;
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

inline std::string prefixed(const std::string& text, const std::string& prefix) {
  return prefix + replaced(text, "\n", "\n" + prefix);
}

inline Words figures(const SpeedResults& results) {
  Words rows;
  for (const Sweep& sweep : results.sweeps) {
    for (const Measurement& m : sweep.measurements) {
      rows.push_back(fmt::format("{} {} {} {} {}", sweep.describe(), m.bytes, m.in_place, m.seconds,
                                 m.wrong.value_or(99)));
    }
  }
  return rows;
}

/// Returns each measurement as text such as "4 B 2.10", with the time in microseconds.
inline Words times(const SpeedResults& results) {
  Words rows;
  for (const Sweep& sweep : results.sweeps) {
    for (const Measurement& m : sweep.measurements)
      rows.push_back(fmt::format("{} B {:.2f}", m.bytes, m.seconds * 1e6));
  }
  return rows;
}

}  // namespace lockstep::log_tests
