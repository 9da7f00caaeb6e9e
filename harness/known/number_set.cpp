#include "harness/known/number_set.hpp"

#include <algorithm>
#include <charconv>

#include "collectives/support/text.hpp"

namespace lockstep {
namespace {

bool read_number(std::string_view word, std::uint64_t& number) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  word = word.substr(0, word.find_last_not_of(' ') + 1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size();
}

}  // namespace

void NumberSet::add(std::uint64_t first, std::uint64_t last) {
  if (!ranges_.empty() && first > 0 && ranges_.back().second == first - 1) {
    ranges_.back().second = last;
  } else {
    ranges_.emplace_back(first, last);
  }
}

bool NumberSet::add(std::string_view text) {
  for (const std::string& item : split(text, ',')) {
    const std::size_t dots = item.find("..");
    const bool is_open =
        dots != std::string::npos && item.find_first_not_of(' ', dots + 2) == std::string::npos;
    std::uint64_t first = 0;
    std::uint64_t last = endless;
    // "1,000" would otherwise be read as 1 and 0.
    const bool is_thousands = item.size() > 1 && item[0] == '0' && item[1] != '.';
    if (is_thousands || !read_number(item.substr(0, dots), first) ||
        !(is_open || read_number(dots == std::string::npos ? item : item.substr(dots + 2), last)) ||
        last < first) {
      return false;
    }
    add(first, last);
  }
  return true;
}

bool NumberSet::contains(std::uint64_t number) const {
  return std::any_of(ranges_.begin(), ranges_.end(), [&](const auto& range) {
    return number >= range.first && number <= range.second;
  });
}

std::string NumberSet::text() const {
  std::vector<std::string> items;
  for (const auto& [first, last] : ranges_) {
    items.push_back(std::to_string(first));
    if (last > first) items.back() += last == endless ? ".." : ".." + std::to_string(last);
  }
  return joined(items);
}

}  // namespace lockstep
