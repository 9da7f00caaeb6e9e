#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A set of whole numbers, written as in "1..6, 8, 100..", where "100.." has no upper limit.
class NumberSet {
 public:
  static constexpr std::uint64_t endless = UINT64_MAX;

  /// Adds a range that includes both of its ends.
  void add(std::uint64_t first, std::uint64_t last);
  /// Adds the numbers and ranges in the text. Returns false if the text is malformed.
  bool add(std::string_view text);

  bool empty() const { return ranges_.empty(); }
  bool contains(std::uint64_t number) const;
  std::string text() const;

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_;
};

}  // namespace lockstep
