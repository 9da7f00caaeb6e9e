#include "properties/cases/sweep.hpp"

#include <array>
#include <climits>
#include <set>
#include <utility>

#include "properties/cases/case_builder.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/limits.hpp"

namespace lockstep {
namespace {

class Sweeper : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  void add_probes() {
    const Scope& scope = supported_.scope();
    // The first reducing collective is probed even if the target does not list it, so that the
    // report counts a skip.
    bool first = true;
    for (const Collective collective : scope.collectives) {
      if (!reduces(collective) ||
          (!std::exchange(first, false) && !contains(supported_.collectives(), collective)))
        continue;
      if (is_spread_over_worlds(collective)) continue;
      for (const Op op : scope.ops) {
        for (const NamedType& type : types_in(scope, supported_.capabilities())) {
          const bool exists = is_arithmetic(op) ? find_mpi_type(type) == nullptr
                                                : collective == Collective::all_reduce &&
                                                      is_mpi_reduction(type, op);
          if (!exists || scope.only_warns(type, op)) continue;
          // Each rank gets several elements, so that a first failure has enough values to diagnose.
          Call probe = call(collective, {type, op}, 3 * world_ + 8, false);
          probe.layout = {};
          add(Stage::types, {probe}, cases_.size() % 2 == 0);
        }
      }
    }
  }

  void add_sweep() {
    for (const Collective collective : supported_.collectives()) {
      turn_to(collective);
      const std::size_t first = cases_.size();
      thorough_ = gets_full_sweep(collective);
      add_types();
      add_sizes();
      add_layouts();
      add_sequences();
      add_communicators();
      if (!thorough_) {
        if (is_spread_over_worlds(collective)) keep_this_worlds_share(first);
        continue;
      }
      add_roots();
      add_late_ranks();
      add_big_sizes();
      add_far_buffer();
      add_long_runs();
      add_traffic();
      add_large();
    }
    for (std::size_t i = 0; i < 12; ++i) {
      if (auto training =
              random_training(supported_, random_.next(), static_cast<Strategy>(i % 4))) {
        cases_.push_back({Stage::training, *std::move(training)});
      }
    }
  }

  void add_light_sweep() {
    if (supported_.collectives().empty()) return;
    turn_to(supported_.collectives()[0]);
    constexpr std::size_t max_choices = 8;
    std::span others(choices_.begin() + 1, choices_.end());
    random_.shuffle(others);
    choices_.resize(std::min(choices_.size(), max_choices));
    std::ranges::stable_partition(
        choices_, [op = simplest().second](const Reduction& r) { return r.second == op; });
    thorough_ = false;
    add_types();
    // Chunks are cut by the number of ranks, of nodes, and of ranks on a node.
    for (std::size_t count = 0; count <= 2 * world_ + 2; ++count)
      add(Stage::sizes, call(simplest(), count, coin_flip()));
    for (const std::size_t count :
         {std::size_t{1}, 12 * world_, 12 * world_ + 7, std::size_t{1031}, 840 * world_}) {
      for (const bool in_place : {false, true})
        add_in_both_modes(Stage::sizes, call(simplest(), count, in_place));
      add(Stage::sizes, call(simplest(), count, coin_flip(), Family::rounding));
    }
    add(Stage::sizes, call(next_sum(), count_for(simplest(), 300 * kib) + 1, coin_flip()));
    add_layouts();
    add_sequences();
    add_communicators();
    Call repeated = call(simplest(), world_ + 1, coin_flip());
    repeated.repeat = 20;
    add(Stage::sequences, {repeated}, coin_flip(), true);
    if (contains(supported_.scope().worlds, supported_.world())) add_traffic();
  }

 private:
  /// The first collective, which is all-reduce if the target has it, gets the full sweep. So does
  /// any that the user has named. The others get a lighter one.
  bool gets_full_sweep(Collective collective) const {
    return supported_.collectives().empty() || collective == supported_.collectives()[0] ||
           contains(supported_.scope().named.collectives, collective);
  }

  /// With all nine collectives, even their light sweeps would make a check a third longer. So in a
  /// check of many worlds, the last five make each of their cases in only some of them.
  bool is_spread_over_worlds(Collective collective) const {
    return collective > Collective::broadcast && !gets_full_sweep(collective) &&
           supported_.collectives().size() > 4 && supported_.scope().worlds.size() >= 2 * spread;
  }

  /// Keeps every third of the cases from `first` on. Neighbouring worlds keep different ones.
  void keep_this_worlds_share(std::size_t first) {
    const std::vector<int>& worlds = supported_.scope().worlds;
    auto turn =
        static_cast<std::size_t>(std::ranges::find(worlds, supported_.world()) - worlds.begin());
    const auto dropped =
        std::remove_if(cases_.begin() + static_cast<std::ptrdiff_t>(first), cases_.end(),
                       [&](const PlannedCase&) { return turn++ % spread != 0; });
    cases_.erase(dropped, cases_.end());
  }

  void add_roots() {
    for (int root = 0; is_rooted(collective_) && root < supported_.world(); ++root) {
      for (const bool in_place : {false, true}) {
        Call rooted = call(simplest(), world_ + 2, in_place);
        rooted.root = root;
        add(Stage::sizes, rooted);
      }
    }
  }

  void add_in_both_modes(Stage stage, const Call& only) {
    add(stage, {only}, false);
    if (supported_.capabilities().strict_mode) add(stage, {only}, true, random_.one_in(4));
  }

  /// Covers every type and operator, in place and out of place and with every family of inputs. The
  /// counts are longer than the widest vector.
  void add_types() {
    for (const Reduction& reduction : choices_) {
      const bool in_place = coin_flip();
      add(Stage::types, call(reduction, thorough_ ? 131 : 19, in_place));
      const bool rounds = is_float(reduction.first.dtype) && reduces(collective_);
      if (!thorough_ && !rounds) continue;
      add(Stage::types, call(reduction, (thorough_ ? 263 : 37) + (coin_flip() ? 1 : 0), coin_flip(),
                             Family::special));
      if (!thorough_) continue;
      add(Stage::types, call(reduction, 16 * world_, !in_place));
      // Libraries often have a separate path for the shortest calls. These are repeated so that the
      // path meets enough different values.
      const auto add_short = [&](std::size_t count, Family family, std::size_t repeat) {
        Call short_call = call(reduction, count, coin_flip(), family);
        short_call.repeat = repeat;
        add(Stage::types, {short_call}, coin_flip());
      };
      add_short(1 + random_.up_to(1), Family::exact, 3);
      if (rounds || reduction.second == Op::sum) add_short(1, Family::special, rounds ? 30 : 12);
      if (!rounds) continue;
      add_short(1 + random_.up_to(world_), Family::rounding, 6);
      // These calls hold a whole period of the inputs, to catch faults that only rare values
      // trigger.
      const int periods_per_placement =
          size_of(reduction.first.dtype) <= 2 && reduction.second == Op::sum ? 6 : 1;
      for (int i = 0; i < 2 * periods_per_placement; ++i) {
        add(Stage::types, call(reduction, 1500, i % 2 == 0, Family::rounding));
      }
    }
  }

  std::set<std::size_t> awkward_counts() const {
    std::set<std::size_t> counts;
    const auto around = [&](std::size_t count) { counts.insert({count - 1, count, count + 1}); };
    for (std::size_t count = 0; count <= (thorough_ ? 34U : 4U); ++count) counts.insert(count);
    around(world_);
    counts.insert({17, 64, 1023, 1025, 4099});
    if (!thorough_) return counts;
    for (const std::size_t multiple : {2U, 3U, 4U, 8U, 16U, 32U, 64U, 256U, 1024U})
      around(multiple * world_);
    for (std::size_t power = 64; power <= 16 * kib; power *= 2) around(power);
    counts.insert({48, 96, 100, 255 * world_, 1000, 3000, 10'007});
    return counts;
  }

  /// A target that takes only multiples of some step works in units of that step, so its awkward
  /// counts are the small multiples, and those on both sides of each usual count.
  std::set<std::size_t> awkward_counts_within_limits() const {
    Call sized{.collective = collective_, .type = simplest().first};
    const std::size_t step = count_step(sized, supported_.capabilities().limits);
    std::set<std::size_t> counts;
    for (const std::size_t count : awkward_counts()) {
      for (const std::size_t near :
           {count, count / step * step, count <= 34 ? count * step : count}) {
        sized.count = near;
        counts.insert(fitted_count(sized, supported_.capabilities()));
      }
    }
    return counts;
  }

  void add_sizes() {
    for (const std::size_t count : awkward_counts_within_limits()) {
      // A case takes far longer with a codec's bound, or with more ranks than most machines have
      // cores. There each placement gets only one mode.
      const bool compresses = supported_.capabilities().lossy.has_value();
      const bool is_costly = compresses || (world_ > 4 && supported_.capabilities().strict_mode &&
                                            supported_.scope().worlds.size() > 3);
      const bool strict_in_place = is_costly && coin_flip();
      for (const bool in_place : {false, true}) {
        const Call sized = call(simplest(), count, in_place);
        is_costly ? add(Stage::sizes, {sized}, in_place == strict_in_place, random_.one_in(8))
                  : add_in_both_modes(Stage::sizes, sized);
      }
      if (!thorough_) continue;
      if (!compresses || choices_.size() > 1)
        add(Stage::sizes, call(count % 2 == 0 ? next() : next_sum(), count, coin_flip()));
      if (count > 0 && count % 4 == 1)
        add(Stage::sizes, call(simplest(), count, coin_flip(), Family::rounding));
    }
    if (!thorough_)
      add(Stage::sizes, call(next_sum(), count_for(simplest(), 300 * kib) + 1, coin_flip()));
  }

  /// Adds sizes beyond those at which libraries change their protocol, algorithm or pipelining.
  void add_big_sizes() {
    for (const Reduction& reduction : choices_) {
      const std::size_t bytes = random_.pick(std::array{10 * kib, 20 * kib, 70 * kib, 140 * kib});
      add(Stage::sizes, call(reduction, count_for(reduction, bytes) + random_.up_to(99),
                             coin_flip(), static_cast<Family>(random_.up_to(2))));
    }
    for (std::size_t bytes = 128 * kib; bytes <= mib; bytes *= 2) {
      const std::size_t count = count_for(simplest(), bytes);
      const bool in_place = coin_flip();
      add(Stage::sizes, call(simplest(), count, in_place));
      add(Stage::sizes, call(simplest(), count + 1, !in_place));
      add(Stage::sizes, call(simplest(), count - 1, coin_flip(), Family::rounding));
    }
    const Reduction& other = next();
    add(Stage::sizes, call(other, count_for(other, mib + mib / 3) + 1, coin_flip()));
    const bool in_place = coin_flip();
    const std::size_t largest_bytes = world_ <= 3 ? 16 * mib : world_ <= 16 ? 4 * mib : mib;
    add(Stage::sizes,
        call(simplest(), count_for(simplest(), largest_bytes / 2) * 3 / 2 / world_ * world_,
             in_place));
    add(Stage::sizes, call(simplest(), count_for(simplest(), largest_bytes) + 1031, !in_place));
  }

  /// Two ranks have no chunk that starts beyond the middle, so the world after them is preferred.
  void add_far_buffer() {
    const auto& worlds = supported_.scope().worlds;
    const auto above_two = std::ranges::upper_bound(worlds, 2);
    if (!supported_.capabilities().mpi_interface ||
        supported_.world() != (above_two == worlds.end() ? worlds.back() : *above_two))
      return;
    const std::size_t count = count_for(simplest(), far_buffer_bytes) + 1031;
    add(Stage::sizes, {call(simplest(), count, true)}, false);
    // If the target's messages can be seen, the search for thresholds makes such a call out of
    // place.
    if (!supported_.capabilities().strict_mode)
      add(Stage::sizes, {call(simplest(), count, false)}, false);
  }

  void add_layouts() {
    const std::vector<std::size_t> counts =
        thorough_ ? std::vector<std::size_t>{1, 17, 16 * world_, 1031, 8192}
                  : std::vector<std::size_t>{17};
    for (const std::size_t count : counts) {
      for (const Edge edge : every<Edge>()) {
        for (const Layout& layout :
             {Layout{edge, 1, 1}, {edge, 0, 3}, {edge, 5, 0}, {edge, 0, 0, true}}) {
          const bool in_place =
              layout.input_offset == layout.output_offset && !layout.read_only_input && coin_flip();
          Call placed = call(coin_flip() ? simplest() : next_sum(), count, in_place);
          placed.layout = layout;
          add(Stage::layouts, placed);
        }
      }
    }
  }

  /// Adds the same calls up to three times: as they are, with late ranks and delays, and with those
  /// in strict mode.
  void add_sequence(std::vector<Call> calls) {
    add(Stage::sequences, calls, false);
    for (const bool strict : {false, true}) {
      if (strict && !supported_.capabilities().strict_mode) continue;
      const int late = random_.pick(
          std::array{0, supported_.world() - 1, random_.between(0, supported_.world() - 1)});
      for (std::size_t i = 0; i < calls.size(); ++i) {
        calls[i].late_rank = coin_flip() ? late : random_.between(0, supported_.world() - 1);
        calls[i].late_microseconds = i % 2 == 0 ? random_.between(50, 400) : 0;
      }
      add(Stage::sequences, calls, strict, true);
    }
  }

  void add_sequences() {
    const auto of_counts = [&](std::initializer_list<std::size_t> counts) {
      const bool in_place = coin_flip();
      const Layout layout{.edge = coin_flip() ? Edge::back : Edge::front};
      std::vector<Call> calls;
      for (const std::size_t count : counts)
        calls.emplace_back(call(simplest(), count, in_place)).layout = layout;
      add_sequence(std::move(calls));
    };
    for (const std::size_t n : {world_ + 1, 30 * world_, std::size_t{5000}}) {
      of_counts({n, n, n, n, n, n});
      if (!thorough_) return;
      of_counts({n, n + 1, 2 * n, 3 * n + 1, 5 * n});
      of_counts({5 * n, 3 * n + 1, 2 * n, n, 1});
      of_counts({n, n - 1, n + 1, n, 0, n});
      // Mixed calls expose scratch memory that is sized in elements, and state that one kind of
      // call leaves behind for another.
      std::vector<Call> mixed;
      for (std::size_t i = 0; i < 6; ++i) {
        const Collective collective = reduces(collective_) && i % 3 == 2
                                          ? random_.pick(supported_.collectives())
                                          : collective_;
        mixed.push_back(
            call(collective, i % 2 == 0 ? next_sum() : random_.pick(choices_), n, coin_flip()));
      }
      add_sequence(std::move(mixed));
      add_sequence(std::vector<Call>(
          4, call(simplest(), std::max<std::size_t>(n, 24), coin_flip(), Family::rounding)));
    }
  }

  /// Makes one rank so late that a sleep or a bounded poll cannot pass for real synchronisation.
  void add_late_ranks() {
    if (world_ == 1) return;
    for (const int late : {0, supported_.world() - 1}) {
      std::vector<Call> calls{call(simplest(), 2 * world_, coin_flip()),
                              call(simplest(), 2 * world_, coin_flip())};
      calls[1].late_rank = late;
      calls[1].late_microseconds = 25'000;
      add(Stage::sequences, calls, false);
    }
  }

  void add_communicators() {
    std::vector<Call> mixed;
    for (const Group group : {Group::duplicate, Group::reversed, Group::halves}) {
      if (!supported_.offers(group)) continue;
      for (const std::size_t count : {2 * world_ + 1, std::size_t{2500}}) {
        Call grouped = call(simplest(), count, coin_flip());
        grouped.group = group;
        add(Stage::communicators, grouped);
        if (!thorough_) break;
        grouped.count = 50;
        mixed.push_back(grouped);
        mixed.push_back(call(simplest(), 50, coin_flip()));
      }
    }
    if (!mixed.empty()) add_sequence(std::move(mixed));
  }

  /// Repeats a call often enough to overflow counters of 8, 10, 12 and 16 bits. The longest runs
  /// are made only in the smallest worlds.
  void add_long_runs() {
    const auto& worlds = supported_.scope().worlds;
    const auto smaller = std::count_if(worlds.begin(), worlds.end(),
                                       [&](int w) { return w > 1 && w < supported_.world(); });
    for (const std::size_t repeat : {300U, 5000U, 70'000U}) {
      if (repeat > 300 && (world_ == 1 || smaller > (repeat > 5000 ? 0 : 2))) break;
      Call repeated = call(simplest(), std::min<std::size_t>(world_ + 1, 9), coin_flip());
      repeated.repeat = repeat;
      add(Stage::long_runs, {repeated}, repeat == 300 && coin_flip(), repeat == 300);
    }
  }

  void add_traffic() {
    if (world_ == 1 || collective_ != Collective::all_reduce) return;
    const std::size_t count = (count_for(simplest(), mib) + world_ - 1) / world_ * world_;
    // A codec may send less for inputs that are mostly zeros, so it gets ones that are not.
    const Family family = supported_.capabilities().lossy ? Family::rounding : Family::exact;
    add(Stage::traffic, {call(simplest(), count, false, family)}, false);
  }

  void add_large() {
    const auto& worlds = supported_.scope().worlds;
    const auto several = std::upper_bound(worlds.begin(), worlds.end(), 1);
    if (!supported_.scope().large || supported_.world() != (several == worlds.end() ? 1 : *several))
      return;
    const auto [narrowest, widest] =
        std::minmax_element(choices_.begin(), choices_.end(), [&](const auto& a, const auto& b) {
          return size_of(a.first.dtype) < size_of(b.first.dtype);
        });
    const Reduction wide{widest->first,
                         supported_.offers(call({widest->first, simplest().second}, 1, false))
                             ? simplest().second
                             : widest->second};
    constexpr std::size_t two_gib = std::size_t{1} << 31;
    for (const Call& large :
         {call(simplest(), count_for(simplest(), two_gib) + 1031, false),
          call(*narrowest, INT_MAX, true), call(*narrowest, two_gib + 1031, true),
          call(wide, count_for(wide, 2 * two_gib) + 1031, true)}) {
      add(Stage::large, {large}, false);
    }
  }

  static constexpr std::size_t spread = 3;

  bool thorough_ = true;
};

}  // namespace

const Spellings& spellings(Stage) {
  static const Spellings known{
      "stage",
      {"types",      "sizes",       "layouts",     "sequences", "communicators", "long runs",
       "traffic",    "large",       "training",    "random",    "graphs",        "start-ups",
       "races",      "assumptions", "compression", "range",     "views",         "buckets",
       "thresholds", "in flight",   "MPI only",    "leaks",     "shutdown",      "registered"}};
  return known;
}

std::vector<PlannedCase> probes(const SupportedCases& supported) {
  Sweeper sweeper(supported, 1);
  sweeper.add_probes();
  return sweeper.take();
}

std::vector<PlannedCase> sweep(const SupportedCases& supported) {
  Sweeper sweeper(supported, 2);
  sweeper.add_sweep();
  return sweeper.take();
}

std::vector<PlannedCase> light_sweep(const SupportedCases& supported, std::uint64_t variant) {
  Sweeper sweeper(supported, 7 | variant << 8);
  sweeper.add_light_sweep();
  return sweeper.take();
}

}  // namespace lockstep
