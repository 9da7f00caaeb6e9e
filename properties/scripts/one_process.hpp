#pragma once

#include "collectives/support/names.hpp"
#include "properties/scripts/record.hpp"

// The run of the script in a world of one, which stands for all ranks together.
namespace lockstep::script {

/// How that process gets the ranks' data.
enum class Feed : std::uint8_t {
  samples,   ///< Its DataLoaders hand out the ranks' samples, joined by its own collator.
  own,       ///< It is left alone, and chooses the same rows by itself.
  arguments  ///< The data is swapped where it enters the model and the loss.
};
const Spellings& spellings(Feed);

struct Order {
  Feed feed = Feed::samples;
  std::size_t steps = 0;
  std::size_t sources = 0;  ///< The samples come from this many ranks.
  std::size_t merged = 0;   ///< This many of the ranks' batches make one of its own.
  double gradient_scale = 1;

  bool operator==(const Order&) const = default;
};

struct OneProcess {
  Order order{};
  Record record{};
};

/// Says why that step of the run cannot stand for the ranks' step, or nothing if it can.
std::string why_unlike(const Ranks& ranks, const OneProcess& one, std::size_t step);

/// Whether the run can stand for the ranks in one of its first two steps.
bool is_of_use(const Ranks& ranks, const OneProcess& one);

/// Returns the next way to try, or nothing once the last run is of use or no way is left. How many
/// micro-batches the script takes in a world of one shows only by running it.
std::optional<Order> next_order(const Ranks& ranks, const std::vector<OneProcess>& runs,
                                std::size_t steps, double gradient_scale);

}  // namespace lockstep::script
