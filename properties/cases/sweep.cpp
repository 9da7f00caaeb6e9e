#include "properties/cases/sweep.hpp"

#include <array>
#include <climits>
#include <set>
#include <utility>

#include "collectives/support/random.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/limits.hpp"

namespace lockstep {
namespace {

constexpr std::size_t kib = 1 << 10;
constexpr std::size_t mib = 1 << 20;

class Sweeper {
 public:
  Sweeper(const SupportedCases& supported, std::uint64_t stream)
      : supported_(supported),
        world_(static_cast<std::size_t>(supported.world())),
        random_(supported.scope().seed, stream << 32 | world_),
        turn_(random_.up_to(1000)) {}

  std::vector<PlannedCase> take() { return std::move(cases_); }

  void add_probes() {
    const Scope& scope = supported_.scope();
    // The first reducing collective is probed even if the target does not list it, so that the
    // report counts a skip.
    bool first = true;
    for (const Collective collective : scope.collectives) {
      if (!reduces(collective) ||
          (!std::exchange(first, false) && !contains(supported_.collectives(), collective)))
        continue;
      for (const Op op : scope.ops) {
        for (const NamedType& type : types_in(scope, supported_.capabilities())) {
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
      collective_ = collective;
      // Only the first collective, which is all-reduce if the target has it, gets the full sweep.
      // The others get a lighter one.
      thorough_ = collective == supported_.collectives()[0];
      choices_ = supported_.choices(collective);
      add_types();
      add_sizes();
      add_layouts();
      add_sequences();
      add_communicators();
      if (!thorough_) continue;
      add_late_ranks();
      add_big_sizes();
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

  /// A graph freezes whatever the host passed to a kernel, such as an epoch or the choice between
  /// two buffers. Whether a later call notices may depend on the parity of the replays, and on
  /// whether it is an ordinary call or another graph.
  void add_graphs() {
    for (const Collective collective : supported_.collectives()) {
      collective_ = collective;
      choices_ = supported_.choices(collective);
      for (const std::size_t count : {4 * world_, std::size_t{1031}, std::size_t{20'000}}) {
        for (const bool in_place : {false, true}) add_graphs_of(count, in_place);
        if (collective != supported_.collectives()[0]) break;
      }
    }
    if (supported_.collectives().empty()) return;
    collective_ = supported_.collectives()[0];
    choices_ = supported_.choices(collective_);
    for (const std::size_t count : {std::size_t{0}, count_for(simplest(), mib) + 1})
      add(Stage::graphs, {graph_call(simplest(), count, coin_flip(), 2)}, false);
  }

  /// A view has other data between its elements, as a column of a matrix has.
  void add_views() {
    for (const Collective collective : supported_.collectives()) {
      if (larger_buffer_chunks(collective, 2) > 1) continue;
      collective_ = collective;
      choices_ = supported_.choices(collective);
      bool is_first = true;
      for (const std::size_t count : {3 * world_ + 8, 4 * world_, std::size_t{1031}}) {
        Call view = call(std::exchange(is_first, false) ? simplest() : next(), count, true);
        view.layout.stride = 2 + random_.up_to(3);
        view.layout.output_offset = random_.up_to(1);
        add(Stage::views, {view}, false);
      }
    }
  }

  /// A trainer hands over the next bucket while the one before is still under way. Buckets of equal
  /// size expose scratch memory that is shared between them, and a late rank keeps them all
  /// waiting.
  void add_buckets() {
    if (!contains(supported_.collectives(), Collective::all_reduce)) return;
    choices_ = supported_.choices(Collective::all_reduce);
    for (const std::size_t buckets : {2U, 3U, 5U}) {
      for (const std::size_t count : {buckets * 4 * world_, buckets * 300 + 1}) {
        Call bucketed = call(count % buckets == 0 ? simplest() : next(), count, true);
        bucketed.layout.buckets = buckets;
        bucketed.late_microseconds = coin_flip() ? 2000 : 0;
        bucketed.repeat = 2;
        add(Stage::buckets, {bucketed}, false);
      }
    }
  }

 private:
  Call graph_call(const Reduction& reduction, std::size_t count, bool in_place,
                  std::size_t replays) {
    Call captured = call(reduction, count, in_place);
    captured.graph = true;
    captured.repeat = 2 + replays;  // The warm-up and the capture come first.
    return captured;
  }

  void add_graphs_of(std::size_t count, bool in_place) {
    const std::size_t replays = in_place ? 3 : 2;
    add(Stage::graphs, {graph_call(next(), count, in_place, replays)}, false);
    // A late rank lets the others run on, if a stale flag tells them that it has arrived.
    Call first = graph_call(simplest(), count, in_place, replays + 1);
    first.late_rank = random_.between(0, supported_.world() - 1);
    first.late_microseconds = 300;
    add(Stage::graphs,
        {first, call(simplest(), count, in_place), call(simplest(), count / 2, coin_flip()),
         graph_call(simplest(), 2 * count, !in_place, replays),
         graph_call(next_sum(), count, in_place, 1), call(simplest(), count, coin_flip())},
        false);
  }

  Call call(Collective collective, const Reduction& reduction, std::size_t count, bool in_place,
            Family family = Family::exact) {
    return {.collective = collective,
            .type = reduction.first,
            .op = reduction.second,
            .count = count,
            .in_place = in_place,
            .root = is_rooted(collective) ? random_.between(0, supported_.world() - 1) : 0,
            .family = family == Family::rounding && !is_float(reduction.first.dtype) ? Family::exact
                                                                                     : family,
            .seed = random_.up_to(UINT32_MAX),
            .layout = {.edge = random_.one_in(2) ? Edge::back : Edge::front}};
  }

  Call call(const Reduction& reduction, std::size_t count, bool in_place,
            Family family = Family::exact) {
    return call(collective_, reduction, count, in_place, family);
  }

  /// Returns the smallest count that gives the larger buffer at least `bytes` bytes.
  std::size_t count_for(const Reduction& reduction, std::size_t bytes) const {
    const std::size_t each =
        Call{.collective = collective_, .type = reduction.first}.bytes(supported_.world());
    return (bytes + each - 1) / each;
  }

  void add(Stage stage, std::vector<Call> calls, bool strict, bool delays = false) {
    const bool has_strict_mode = supported_.capabilities().strict_mode;
    cases_.push_back({stage,
                      {supported_.world(), std::move(calls), has_strict_mode && strict,
                       has_strict_mode && delays}});
  }

  void add(Stage stage, const Call& only) { add(stage, {only}, coin_flip(), random_.one_in(4)); }

  void add_in_both_modes(Stage stage, const Call& only) {
    add(stage, {only}, false);
    if (supported_.capabilities().strict_mode) add(stage, {only}, true, random_.one_in(4));
  }

  bool coin_flip() { return random_.one_in(2); }
  const Reduction& simplest() const { return choices_[0]; }
  /// Returns the next pair of type and operator, cycling through them all.
  const Reduction& next() { return choices_[turn_++ % choices_.size()]; }
  /// Like `next`, but keeps to sums if there are any, because a sum shows every lost or doubled
  /// input.
  const Reduction& next_sum() {
    const auto sums = std::count_if(choices_.begin(), choices_.end(), [&](const Reduction& r) {
      return r.second == simplest().second;
    });
    return choices_[turn_++ % static_cast<std::size_t>(sums)];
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
      // A codec's bound takes far longer to work out, so there each placement gets only one mode.
      const bool compresses = supported_.capabilities().lossy.has_value();
      const bool strict_in_place = compresses && coin_flip();
      for (const bool in_place : {false, true}) {
        const Call sized = call(simplest(), count, in_place);
        compresses ? add(Stage::sizes, {sized}, in_place == strict_in_place, random_.one_in(8))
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

  const SupportedCases& supported_;
  std::size_t world_;
  Random random_;
  std::size_t turn_;
  Collective collective_ = Collective::all_reduce;
  bool thorough_ = true;
  std::vector<Reduction> choices_;
  std::vector<PlannedCase> cases_;
};

}  // namespace

const Spellings& spellings(Stage) {
  static const Spellings known{
      "stage",
      {"types", "sizes", "layouts", "sequences", "communicators", "long runs", "traffic", "large",
       "training", "random", "graphs", "start-ups", "races", "assumptions", "compression", "range",
       "views", "buckets"}};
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

std::vector<PlannedCase> graph_cases(const SupportedCases& supported) {
  Sweeper sweeper(supported, 3);
  if (supported.scope().graphs) sweeper.add_graphs();
  return sweeper.take();
}

std::vector<PlannedCase> view_cases(const SupportedCases& supported) {
  Sweeper sweeper(supported, 6);
  if (supported.capabilities().strided_views) sweeper.add_views();
  if (supported.capabilities().gradient_hook) sweeper.add_buckets();
  return sweeper.take();
}

}  // namespace lockstep
