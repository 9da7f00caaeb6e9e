#pragma once

#include <map>

#include "properties/investigation.hpp"
#include "properties/quarantine.hpp"

namespace lockstep {

/// Sorts a check's symptoms into findings, one for each fault.
///
/// A symptom belongs to a finding if its case has the finding's trigger, and if a control fails
/// too: the finding's own case, at the symptom's world and size. A control that passes shows that
/// something else is wrong there, so one fault cannot hide another.
class Casebook {
 public:
  explicit Casebook(Lab& lab) : lab_(lab) {}

  /// `seconds` is what the failure cost. False if it was a suspicion that did not hold.
  bool file(const Failure& failure, const Menu& menu, double seconds);
  bool avoids(const Case& tried) const;
  bool has_hang() const;
  bool empty() const { return entries_.empty(); }
  std::vector<Finding> findings() const;

 private:
  struct Entry {
    Finding finding;
    Trigger trigger;
    std::string first_cause;  ///< By the quick diagnosis, as other cases have it.
    bool loose = false;       ///< It cannot be told apart from others of its property.
    bool elusive = false;     ///< A control has passed by luck, so it needs rare values or timing.
    Quarantine quarantine{};
    std::map<std::tuple<int, std::size_t, Reduction>, bool> controls{};
  };

  Entry* explanation(const Case& tried, const Symptom& symptom, const Menu& menu);
  bool explains(Entry& entry, const Case& tried, const Symptom& symptom, const Menu& menu);
  bool shares_arithmetic(Entry& entry, const Case& tried, const Symptom& symptom, const Menu& menu);
  /// Whether the finding's own case still fails with these changes.
  bool control(Entry& entry, int ranks, std::size_t count, const Reduction& reduction,
               const Menu& menu);
  void narrow_trigger(Entry& entry, const Menu& menu);
  Entry* twin_of(const Entry& entry);
  /// Hands the newest finding the earlier warnings that it explains.
  void adopt_warnings(const Menu& menu);
  static void absorb(Entry& entry, const Case& tried, const Symptom& symptom);

  Lab& lab_;
  std::vector<Entry> entries_;
  double investigating_seconds_ = 0;
  double strike_seconds_ = 0;
};

}  // namespace lockstep
