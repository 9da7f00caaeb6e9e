#pragma once

#include "harness/tests/program.hpp"

namespace lockstep {

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// A target of plugin.c.
inline std::string plugin(const std::string& name) {
  return built("libverdict_plugin.so") + ":" + name;
}

/// Tests of the functions in sound.c and faulty.c.
class Functions : public Program {
 protected:
  void SetUp() override { LOCKSTEP_NEEDS("libverdict_openmpi.so"); }

  static std::string function(const std::string& name) {
    return "mpi:" + built("libverdict_openmpi.so") + ":" + name;
  }

  /// With the results in `results()`.
  Ended check(const std::string& name, const std::string& ranks, const Words& flags = {}) {
    return run_with_json(Words{"check", function(name), "--ranks", ranks} + flags);
  }

  Words of_findings(const char* field) const {
    Words values;
    for (const JsonField& finding : findings()) values.push_back(finding[field].text());
    return values;
  }

  const Words sums{"--no-training", "--dtype", "f32", "--op", "sum"};
};

}  // namespace lockstep
