#include "properties/scripts/record.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace lockstep::script {

const Epoch* Record::find_epoch(const std::string& key) const {
  const auto found = std::ranges::find(epochs, key, &Epoch::key);
  return found == epochs.end() ? nullptr : &*found;
}

bool Record::is_sharded() const {
  return std::ranges::any_of(parameters, [](const Parameter& p) { return !p.shard.empty(); });
}

std::uint64_t Record::trained_elements() const {
  std::uint64_t sum = 0;
  for (const Parameter& parameter : parameters) sum += parameter.trained ? parameter.elements : 0;
  return sum;
}

bool Record::reduces_gradient(const CollectiveCall& call) const {
  if (call.op.empty() || call.dtype.find("float") == std::string::npos) return false;
  if (!call.gradient_of.empty() || (call.in_backward && !call.by_user)) return true;
  // A copy of a gradient is known only by its size, and a few numbers may as well be statistics.
  constexpr std::uint64_t few = 8;
  return call.elements > few &&
         (call.elements >= trained_elements() ||
          std::ranges::find(parameters, call.elements, &Parameter::elements) != parameters.end());
}

std::uint64_t Record::reduced_elements(std::size_t first, std::size_t end) const {
  std::uint64_t sum = 0;
  for (std::size_t i = first; i < end; ++i)
    sum += reduces_gradient(calls[i]) ? calls[i].elements : 0;
  return sum;
}

std::string describe_line(const Lines& lines) {
  if (lines.empty()) return "";
  return fmt::format("{}:{}: {}", lines[0].file, lines[0].line, lines[0].text);
}

}  // namespace lockstep::script
