#include "properties/scripts/samples.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

namespace lockstep::script {
namespace {

/// One epoch, as each rank saw it.
using SharedEpoch = std::vector<const Epoch*>;

std::vector<SharedEpoch> training_epochs(const Ranks& ranks) {
  std::vector<std::string> keys;
  for (const Step& step : ranks[0].steps) {
    for (const MicroBatch& pass : step.micro_batches) {
      if (!contains(keys, pass.epoch)) keys.push_back(pass.epoch);
    }
  }
  std::vector<SharedEpoch> epochs;
  for (const std::string& key : keys) {
    SharedEpoch epoch;
    for (const Record& rank : ranks) {
      const Epoch* own = rank.find_epoch(key);
      if (own != nullptr && !own->draws.empty()) epoch.push_back(own);
    }
    if (epoch.size() == ranks.size()) epochs.push_back(std::move(epoch));
  }
  return epochs;
}

std::vector<std::string> rows_of(const Step& step) {
  std::vector<std::string> rows;
  for (const MicroBatch& pass : step.micro_batches)
    rows.insert(rows.end(), pass.row_digests.begin(), pass.row_digests.end());
  std::ranges::sort(rows);
  return rows;
}

/// Counts the steps in which the model's inputs were seen on all ranks, and finds a rank that got
/// just what rank 0 got in all of them. Equal rows alone prove nothing, since a data set may hold
/// the same row twice. Nor do inputs that never change, which a benchmark may well use.
struct InputComparison {
  explicit InputComparison(const Ranks& ranks) {
    std::vector<bool> same(ranks.size(), true);
    std::set<std::string> distinct;
    for (; std::ranges::all_of(ranks, [&](auto& rank) { return steps < rank.steps.size(); });
         ++steps) {
      const std::vector<std::string> first = rows_of(ranks[0].steps[steps]);
      if (first.empty()) break;
      distinct.insert(first.begin(), first.end());
      for (std::size_t rank = 1; rank < ranks.size(); ++rank)
        same[rank] = same[rank] && rows_of(ranks[rank].steps[steps]) == first;
    }
    const auto found = std::find(same.begin() + 1, same.end(), true);
    if (distinct.size() <= 1) steps = 0;
    if (steps > 0 && found != same.end()) twin = found - same.begin();
  }

  std::size_t steps = 0;
  std::optional<std::ptrdiff_t> twin{};
};

struct Use {
  std::size_t rank;
  std::size_t draw;
  const std::string* content;
};

struct Overlap {
  std::map<std::int64_t, std::vector<Use>> uses{};
  std::size_t drawn = 0;
  bool contents_differ = false;  ///< Some index gave two different samples.
  bool is_random = false;
};

Overlap overlap_in(const SharedEpoch& epoch) {
  Overlap overlap;
  for (std::size_t rank = 0; rank < epoch.size(); ++rank) {
    for (std::size_t number = 0; number < epoch[rank]->draws.size(); ++number) {
      const Draw& draw = epoch[rank]->draws[number];
      overlap.is_random = overlap.is_random || draw.random_samples;
      for (std::size_t i = 0; i < draw.indices.size(); ++i, ++overlap.drawn) {
        std::vector<Use>& uses = overlap.uses[draw.indices[i]];
        uses.push_back({rank, number, &draw.contents.at(i)});
        overlap.contents_differ = overlap.contents_differ || *uses[0].content != draw.contents[i];
      }
    }
  }
  return overlap;
}

bool is_whole(const SharedEpoch& epoch) {
  return std::ranges::all_of(epoch, [](auto* own) { return own->draws.size() == own->batches; });
}

/// A sampler evens out the ranks by using a few samples again at the very end.
std::size_t padding_of(const SharedEpoch& epoch) {
  const Epoch& first = *epoch[0];
  const std::size_t unit = epoch.size() * (first.fills_batches ? first.draws[0].indices.size() : 1);
  return (unit - first.size % unit) % unit;
}

template <class Member>
bool is_same_on_all(const SharedEpoch& epoch, Member Epoch::*member) {
  return std::ranges::all_of(epoch, [&](auto* own) { return own->*member == epoch[0]->*member; });
}

/// Finds a mistake in how the loaders are set up, which the first steps of a long epoch need not
/// show. The ranks must be known to have one data set.
std::optional<Symptom> find_wrong_sharding(const SharedEpoch& epoch) {
  const Epoch& first = *epoch[0];
  const bool has_one_subset = is_same_on_all(epoch, &Epoch::subset);
  if (first.shards <= 1) {
    const auto draws_all = [](const Epoch* own) {
      const std::size_t batch = own->draws[0].indices.size();
      const auto is_full = [&](const Draw& draw) { return draw.indices.size() == batch; };
      // The last batch may be short, or dropped.
      const bool is_regular = std::all_of(own->draws.begin(), own->draws.end() - 1, is_full);
      return is_regular && own->batches > 3 && (own->batches + 1) * batch > own->size;
    };
    if (!has_one_subset || !std::ranges::all_of(epoch, draws_all)) return std::nullopt;
    return Symptom{Cause::no_sampler,
                   "every rank goes through the whole data set; give the loader a "
                   "DistributedSampler"};
  }
  if (!has_one_subset) {
    return Symptom{Cause::unused_samples,
                   "each rank's DistributedSampler takes a shard of another Subset, so samples are "
                   "left out; shard the data only once, and split it with one seed"};
  }
  if (is_same_on_all(epoch, &Epoch::shard)) {
    return Symptom{Cause::no_sampler,
                   fmt::format("every rank's sampler takes shard {}", first.shard)};
  }
  if (is_same_on_all(epoch, &Epoch::order)) return std::nullopt;
  return Symptom{Cause::duplicate_samples,
                 "the ranks' shards overlap, since their samplers differ in seed or in epoch"};
}

std::optional<Symptom> find_duplicates(const SharedEpoch& epoch, const Overlap& overlap) {
  const std::size_t repeats = overlap.drawn - overlap.uses.size();
  const auto is_at_end = [&](const Use& use) {
    return use.draw + 1 >= epoch[use.rank]->draws.size();
  };
  const auto example = std::ranges::find_if(overlap.uses, [&](const auto& entry) {
    return entry.second.size() > 1 &&
           (repeats > padding_of(epoch) || std::ranges::none_of(entry.second, is_at_end));
  });
  if (example == overlap.uses.end()) return std::nullopt;
  const auto& [index, uses] = *example;
  Symptom symptom{Cause::duplicate_samples, "the ranks' shards overlap"};
  if (overlap.uses.size() * epoch.size() == overlap.drawn)
    symptom = {Cause::no_sampler, "every rank draws the same samples; shard them by rank"};
  if (uses[0].rank == uses[1].rank) symptom.message = "a rank draws a sample twice";
  symptom.notes = {fmt::format("{} of the {} drawn had been drawn already", with_commas(repeats),
                               counted(overlap.drawn, "sample")),
                   fmt::format("sample {} is in batch {} of rank {} and in batch {} of rank {}",
                               index, uses[0].draw, uses[0].rank, uses[1].draw, uses[1].rank)};
  return symptom;
}

std::optional<Symptom> find_unused(const SharedEpoch& epoch, const Overlap& overlap) {
  const Epoch& first = *epoch[0];
  // Dropping the last batch loses less than a batch on each rank.
  const std::size_t may_drop = epoch.size() * (first.draws[0].indices.size() + 1);
  if (first.shards == 0 || !is_whole(epoch) || overlap.uses.size() + may_drop > first.size)
    return std::nullopt;
  return Symptom{
      Cause::unused_samples,
      fmt::format("the ranks together drew only {} of the {}: is the data sharded twice, "
                  "or for a larger world?",
                  with_commas(overlap.uses.size()), counted(first.size, "sample"))};
}

std::string why_indices_prove_nothing(const SharedEpoch& epoch, const Overlap& overlap) {
  if (overlap.drawn == 0) return "the data set has no indices";
  if (epoch[0]->repeats) return "the sampler draws with replacement";
  if (!is_same_on_all(epoch, &Epoch::data_set) || (overlap.contents_differ && !overlap.is_random))
    return "each rank has a data set of its own";
  return overlap.is_random && epoch[0]->data_set.empty()
             ? "the data set draws its samples at random"
             : "";
}

std::optional<Symptom> find_misused_samples(const SharedEpoch& epoch, const Overlap& overlap) {
  std::optional<Symptom> seen = find_duplicates(epoch, overlap);
  if (auto set_up = epoch[0]->data_set.empty() ? std::nullopt : find_wrong_sharding(epoch)) {
    if (seen) set_up->notes = seen->notes;
    return set_up;
  }
  return seen ? seen : find_unused(epoch, overlap);
}

std::vector<std::int64_t> order_of(const Epoch& epoch) {
  std::vector<std::int64_t> order;
  for (const Draw& draw : epoch.draws)
    order.insert(order.end(), draw.indices.begin(), draw.indices.end());
  return order;
}

}  // namespace

bool slices_batches_by_hand(const Ranks& ranks) {
  const std::vector<SharedEpoch> epochs = training_epochs(ranks);
  if (epochs.empty() || InputComparison(ranks).twin) return false;
  const Draw& first = epochs[0][0]->draws[0];
  std::size_t rows = 0;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (epochs[0][rank]->draws[0].contents != first.contents) return false;
    const std::vector<MicroBatch>& passes = ranks[rank].steps[0].micro_batches;
    rows += passes.empty() ? 0 : passes[0].rows;
  }
  return rows > 0 && rows <= first.contents.size();
}

std::string describe_uneven_loaders(const Ranks& ranks, std::size_t step) {
  const auto place = [&](const Record& rank) {
    const std::vector<MicroBatch>& passes = rank.steps[step].micro_batches;
    return passes.empty() ? std::pair<std::string, std::size_t>()
                          : std::pair(passes.back().epoch, passes.back().draws);
  };
  for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
    if (place(ranks[rank]) != place(ranks[0]))
      return fmt::format("in step {}, ranks 0 and {} are at different places in their loaders",
                         step, rank);
  }
  return "";
}

std::optional<Mistake> find_uneven_epochs(const Ranks& ranks, std::size_t steps) {
  const std::vector<SharedEpoch> epochs = training_epochs(ranks);
  if (epochs.empty() || steps == 0) return std::nullopt;
  std::string sign = describe_uneven_loaders(ranks, steps - 1);
  if (!is_same_on_all(epochs[0], &Epoch::batches)) {
    std::vector<std::string> lengths;
    for (const Epoch* own : epochs[0]) lengths.push_back(std::to_string(own->batches));
    sign = "the ranks' loaders have " + joined(lengths) + " batches";
  }
  if (sign.empty()) return std::nullopt;
  return Mistake{.symptom = {Cause::ended_early,
                             sign + ": a loop over whole epochs will end sooner on one rank, and "
                                    "hang the others unless it uses Join"},
                 .at = epochs[0][0]->at};
}

Check judge_samples(const Ranks& ranks) {
  Check check{"distinct-samples", Property::training_equivalence};
  const std::vector<SharedEpoch> epochs = training_epochs(ranks);
  std::string why_not = epochs.empty() ? "the samples do not come from a DataLoader's batches" : "";
  if (slices_batches_by_hand(ranks)) why_not = "the script slices each batch itself";
  if (!describe_uneven_loaders(ranks, 0).empty()) why_not = "the ranks skip different batches";
  std::size_t drawn = 0;
  for (std::size_t number = 0; number < epochs.size() && why_not.empty(); ++number) {
    const Overlap overlap = overlap_in(epochs[number]);
    why_not = why_indices_prove_nothing(epochs[number], overlap);
    if (auto symptom =
            why_not.empty() ? find_misused_samples(epochs[number], overlap) : std::nullopt) {
      symptom->message = fmt::format("epoch {}: {}", number, symptom->message);
      return check.fail({.symptom = *symptom, .at = epochs[number][0]->at});
    }
    drawn += overlap.drawn;
  }
  const InputComparison inputs(ranks);
  if (!inputs.twin && !why_not.empty())
    return check.skip(why_not + (inputs.steps > 0 ? "; no two ranks had one batch" : ""));
  if (!inputs.twin) {
    const std::string seen = fmt::format("none of {} twice in an epoch", counted(drawn, "sample"));
    const bool is_known = epochs[0][0]->shards > 0 || epochs[0][0]->fills_batches;
    return is_known || is_whole(epochs[0]) ? check.hold(seen)
                                           : check.skip(seen + ", but that is only a part of one");
  }
  return check.fail(
      {.symptom = {Cause::no_sampler,
                   fmt::format(
                       "rank {} gave the model the same rows as rank 0 in each of {}: shard "
                       "the data, or seed its generator by rank",
                       *inputs.twin, counted(inputs.steps, "step"))},
       .step = 0,
       .at = epochs.empty() ? Lines() : epochs[0][0]->at});
}

Check judge_shuffle(const Ranks& ranks) {
  Check check{"new-shuffle", Property::training_equivalence};
  const std::vector<SharedEpoch> epochs = training_epochs(ranks);
  if (epochs.empty() || order_of(*epochs[0][0]).empty())
    return check.skip("no DataLoader's sampler chooses the samples");
  if (!epochs[0][0]->shuffles) return check.skip("the sampler does not say that it shuffles");
  // Two shuffles of a few samples may begin alike by chance.
  constexpr std::size_t enough = 6;
  constexpr std::size_t enough_in_set = 12;
  std::size_t compared = 0;
  for (std::size_t number = 1; number < epochs.size(); ++number) {
    if (epochs[number][0]->size != epochs[number - 1][0]->size) continue;
    std::size_t samples = 0;
    bool same = true;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      const auto before = order_of(*epochs[number - 1][rank]);
      const auto after = order_of(*epochs[number][rank]);
      const auto [end_before, end_after] = std::ranges::mismatch(before, after);
      same = same && (end_before == before.end() || end_after == after.end());
      samples += std::min(before.size(), after.size());
    }
    compared += same ? 0 : 1;
    const Epoch& first = *epochs[number][0];
    if (!same || samples < enough || first.size < enough_in_set || first.batches == 1) continue;
    return check.fail(
        {.symptom = {Cause::no_new_shuffle,
                     fmt::format("epoch {} draws its samples in the order of epoch {}: {}", number,
                                 number - 1,
                                 first.shards > 0
                                     ? "call sampler.set_epoch(epoch) before each epoch"
                                     : "the sampler gets the same seed in each epoch")},
         .at = first.at});
  }
  if (compared > 0) return check.hold("a new order in each of " + counted(compared + 1, "epoch"));
  if (epochs.size() > 1) return check.skip("the epochs are too short to tell");
  const std::size_t batches = epochs[0][0]->batches;
  return check.skip(ranks[0].state == Record::State::stopped && batches > 0
                        ? fmt::format("the run ended in its first epoch, which has {} batches; "
                                      "--steps goes further",
                                      with_commas(batches))
                        : "the run ended in its first epoch");
}

}  // namespace lockstep::script
