#pragma once

#include "properties/scripts/record.hpp"
#include "properties/symptoms/symptom.hpp"

namespace lockstep::script {

/// A mistake in the script.
struct Mistake {
  Symptom symptom{};
  std::optional<std::size_t> step{};
  std::string parameter{};
  Lines at{};
  /// For a wrong weighting, the weight of each rank's gradient, and what one process gives it.
  std::vector<double> weights{};
  std::vector<double> right_weights{};
};

/// The answer to one of the questions that are asked of a script.
struct Check {
  enum class Outcome : std::uint8_t { held, failed, not_judged };

  std::string name{};
  Property property{};
  Outcome outcome = Outcome::not_judged;
  std::string detail{};  ///< How far it held, or why it was not judged.
  std::vector<Mistake> mistakes{};

  Check& hold(std::string how) {
    outcome = Outcome::held;
    detail = std::move(how);
    return *this;
  }
  Check& skip(std::string why) {
    outcome = Outcome::not_judged;
    detail = std::move(why);
    return *this;
  }
  Check& fail(Mistake mistake) {
    outcome = Outcome::failed;
    detail = name_of(mistake.symptom.cause);
    mistake.symptom.property = property;
    mistakes.push_back(std::move(mistake));
    return *this;
  }
  void warn(Mistake mistake) {
    mistake.symptom.severity = Severity::warning;
    mistake.symptom.property = property;
    mistakes.push_back(std::move(mistake));
  }
};

inline const Spellings& spellings(Check::Outcome) {
  static const Spellings known{"outcome", {"held", "failed", "not judged"}};
  return known;
}

}  // namespace lockstep::script
