#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// Whole numbers, written as "1..6, 8, 100..". The last of those has no end.
class NumberSet {
 public:
  static constexpr std::uint64_t endless = UINT64_MAX;

  /// Both ends are included.
  void add(std::uint64_t first, std::uint64_t last);
  /// False if the text is not of that form.
  bool add(std::string_view text);

  bool empty() const { return ranges_.empty(); }
  bool contains(std::uint64_t number) const;
  std::string text() const;

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_;
};

}  // namespace lockstep
