#include "properties/cases/simplify.hpp"

#include <functional>

#include "properties/cases/limits.hpp"
#include "properties/cases/passes.hpp"

namespace lockstep {
namespace {

/// Returns candidates from `lowest` up to, but not including, `value`. First come all numbers up to
/// `dense`, then the powers of two and their successors, and then numbers that approach `value` by
/// halving the distance.
std::vector<std::size_t> smaller_numbers(std::size_t value, std::size_t lowest, std::size_t dense) {
  std::vector<std::size_t> numbers;
  const auto add = [&](std::size_t number) {
    if (number >= lowest && number < value && !contains(numbers, number)) numbers.push_back(number);
  };
  for (std::size_t number = lowest; number <= dense; ++number) add(number);
  for (std::size_t power = 4; power < value; power *= 2) {
    add(power);
    add(power + 1);
  }
  for (std::size_t step = value / 2; step > 0; step /= 2) add(value - step);
  return numbers;
}

class Simplifier {
 public:
  Simplifier(const Case& tried, const SupportedCases& supported)
      : case_(tried), supported_(supported) {}

  std::vector<Case> take() { return std::move(found_); }

  void calls() {
    const auto size = static_cast<std::ptrdiff_t>(case_.calls.size());
    change([](Case& c) { c.calls = {c.calls.back()}; });
    if (size > 2) {
      change([](Case& c) {
        c.calls.back().repeat = c.executions();
        c.calls = {c.calls.back()};
      });
    }
    for (std::ptrdiff_t length = size / 2; length > 0 && length >= size / 16; length /= 2) {
      for (std::ptrdiff_t first = 0; first + length <= size; first += length) {
        change([&](Case& c) {
          c.calls.erase(c.calls.begin() + first, c.calls.begin() + first + length);
        });
      }
    }
    change_calls([](Call& call) {
      call.seed += call.repeat - 1;
      call.repeat = 1;
    });
    if (size > few_calls) return;
    for (std::size_t i = 0; i < case_.calls.size(); ++i) {
      const std::size_t repeat = case_.calls[i].repeat;
      for (const std::size_t fewer : {std::size_t{2}, std::size_t{3}, repeat / 2}) {
        if (fewer > 0 && fewer < repeat) change([&](Case& c) { c.calls[i].repeat = fewer; });
      }
    }
  }

  void conditions() {
    const auto make_plain = [](Call& call) {
      call.late_microseconds = 0;
      call.group = Group::world;
      call.layout = {};
      call.in_place = false;
      call.graph = false;
    };
    change([&](Case& c) {
      c.delays = false;
      std::for_each(c.calls.begin(), c.calls.end(), make_plain);
    });
    change([](Case& c) { c.shuts_down = false; });
    change([](Case& c) { c.strict = false; });
    change([](Case& c) { c.delays = false; });
    change_calls([](Call& call) { call.graph = false; });
    change_calls([](Call& call) { call.late_microseconds = 0; });
    change_calls([](Call& call) { call.group = Group::world; });
    change_calls([](Call& call) { call.layout = {}; });
    change_calls([](Call& call) { call.layout = {.edge = call.layout.edge}; });
    change_calls(
        [](Call& call) { call.layout = {.read_only_input = call.layout.read_only_input}; });
    change_calls([](Call& call) { call.layout.read_only_input = false; });
    change_calls([](Call& call) { call.layout = {.registered = call.layout.registered}; });
    change_calls([](Call& call) { call.layout.registered = false; });
    change_calls([](Call& call) {
      call.layout = {.stride = std::min<std::size_t>(call.layout.stride, 2),
                     .buckets = std::min<std::size_t>(call.layout.buckets, 2),
                     .in_flight = std::min<std::size_t>(call.layout.in_flight, 2)};
    });
    change_calls([](Call& call) {
      call.layout = {.stride = call.layout.stride,
                     .buckets = call.layout.buckets,
                     .in_flight = call.layout.in_flight};
    });
    change_calls([](Call& call) { call.in_place = false; });
    change_calls([](Call& call) { call.root = 0; });
  }

  void arithmetic() {
    if (supported_.collectives().empty()) return;
    change_calls([&](Call& call) { call.collective = supported_.collectives()[0]; });
    change_calls([](Call& call) { call.exponent.reset(); });
    change_calls([](Call& call) { call.family = Family::exact; });
    // A compressed call stays as it is, or it would go back and forth between the two families.
    change_calls([](Call& call) {
      if (call.family == Family::special) call.family = Family::rounding;
    });
    change_calls([&](Call& call) {
      const std::vector<Reduction>& choices = supported_.choices(call.collective);
      if (!choices.empty()) call.op = choices[0].second;
    });
    // Most of MPI's own types have no ordinary operator, so both must go at once.
    change_calls([&](Call& call) {
      const std::vector<Reduction>& choices = supported_.choices(call.collective);
      if (call.is_mpi_only() && !choices.empty()) std::tie(call.type, call.op) = choices[0];
    });
    change_calls([](Call& call) {
      if (call.op == Op::user_noncommutative) call.op = Op::user_commutative;
    });

    // Try the simplest type of all, then the simplest of the same kind, of the same width, and of
    // the same type under another name. Try each with the same count and with the same bytes.
    const std::vector<NamedType> types = supported_.types();
    const NamedType& present = case_.calls.back().type;
    const auto end = std::find(types.begin(), types.end(), present);
    for (const auto& alike : std::vector<std::function<bool(DType)>>{
             [](DType) { return true; },
             [&](DType dtype) { return is_float(dtype) == is_float(present.dtype); },
             [&](DType dtype) { return size_of(dtype) == size_of(present.dtype); },
             [&](DType dtype) { return dtype == present.dtype; }}) {
      const auto simpler = std::find_if(types.begin(), end, [&](const NamedType& type) {
        Call call = case_.calls.back();
        call.type = type;
        return alike(type.dtype) && supported_.offers(call);
      });
      if (simpler == end) continue;
      for (const bool same_bytes : {false, true}) {
        change([&](Case& c) {
          for (Call& call : c.calls) {
            const std::size_t size = size_of(simpler->dtype);
            if (same_bytes) call.count = (call.count * size_of(call.type.dtype) + size - 1) / size;
            call.type = *simpler;
          }
        });
      }
    }
  }

  void ranks() {
    const Scope& scope = supported_.scope();
    const auto move_to = [&](int world, const Nodes& nodes, bool onto_world = false) {
      // A count that the smaller world happens to divide may hide the fault.
      for (const bool adds_one : {false, true}) {
        if (adds_one && world == case_.ranks) continue;
        change([&](Case& c) {
          c.ranks = world;
          c.nodes = nodes;
          for (Call& call : c.calls) {
            call.count += adds_one ? 1 : 0;
            if (onto_world) call.group = Group::world;
          }
        });
      }
    };
    for (const Nodes& named : scope.nodes) {
      if (named.ranks() < case_.ranks) move_to(named.ranks(), named);
    }
    if (!scope.nodes.empty()) return;
    // If the fault needs nodes, it takes only one launch to see that.
    move_to(case_.ranks, {});
    std::vector<int> worlds = shrinkable_worlds(scope, supported_.capabilities());
    std::erase_if(worlds, [&](int world) { return world > case_.ranks; });
    // Another communicator lies over the nodes in another way, which may be all that the fault
    // needs.
    const auto is_on_world = [](const Call& call) { return call.group == Group::world; };
    if (!case_.nodes.empty() && !std::ranges::all_of(case_.calls, is_on_world)) {
      for (const int world : worlds) {
        for (const Nodes& nodes : layouts_of(world)) move_to(world, nodes, true);
      }
    }
    for (const int world : worlds) {
      for (const Nodes& nodes : case_.nodes.empty() ? std::vector(1, Nodes{}) : layouts_of(world)) {
        if (nodes == case_.nodes && world == case_.ranks) break;
        move_to(world, nodes);
      }
    }
  }

  void size() {
    // On simulated GPUs each candidate takes several launches.
    const std::size_t dense = supported_.capabilities().simulated ? 2 : 16;
    std::size_t largest = 0;
    for (const Call& call : case_.calls) largest = std::max(largest, call.count);
    const std::size_t step = count_step(case_.calls.back(), supported_.capabilities().limits);
    for (const std::size_t steps : smaller_numbers((largest + step - 1) / step, 1, dense)) {
      change_calls([&](Call& call) { call.count = std::min(call.count, steps * step); });
    }
    // Also drop elements from the front, for a fault that needs certain values wherever they lie.
    for (std::size_t dropped = largest / 2; dropped > 0; dropped /= 2) {
      change_calls([&](Call& call) {
        if (call.count <= dropped) return;
        const std::size_t before = call.count;
        call.count -= dropped;
        call.count = fitted_count(call, supported_.capabilities());
        call.first_column += input_count(call.collective, before - call.count, case_.ranks);
      });
    }
    if (case_.calls.size() == 1 || std::ssize(case_.calls) > few_calls) return;
    for (std::size_t i = 0; i < case_.calls.size(); ++i) {
      for (const std::size_t count : smaller_numbers(case_.calls[i].count, 1, 2)) {
        change([&](Case& c) { c.calls[i].count = count; });
      }
    }
  }

  void training_settings() {
    change_training([](SyntheticJob&, Settings& s) { s.strategy = Strategy::ddp; });
    change_training(
        [](SyntheticJob&, Settings& s) { s.strategy = std::min(s.strategy, Strategy::zero1); });
    change_training([](SyntheticJob&, Settings& s) { s.accumulate = 1; });
    change_training(
        [](SyntheticJob&, Settings& s) { s.accumulate = std::min<std::size_t>(s.accumulate, 2); });
    change_training([](SyntheticJob&, Settings& s) { s.bucket_bytes = Settings().bucket_bytes; });
    change_training([](SyntheticJob&, Settings& s) { s.run_out.clear(); });
    change_training([](SyntheticJob&, Settings& s) { s.shards.clear(); });
    change_training([](SyntheticJob& job, Settings&) { job.sampler.epochs = 1; });
    change_training([](SyntheticJob& job, Settings&) { job.sampler.remainder = Remainder::exact; });
  }

  void training_arithmetic() {
    for (const DType dtype : {DType::f64, DType::f32}) {
      if (supported_.trains(dtype) && size_of(dtype) > size_of(case_.training->job.dtype)) {
        change_training([&](SyntheticJob& job, Settings&) { job.dtype = dtype; });
      }
    }
    change_training([](SyntheticJob& job, Settings&) {
      job.optimizer = {.lr = job.optimizer.lr, .clip_norm = job.optimizer.clip_norm};
    });
    change_training([](SyntheticJob& job, Settings&) { job.optimizer.clip_norm = 0; });
    change_training([](SyntheticJob& job, Settings&) { job.model = {.widths = job.model.widths}; });
  }

  void training_size() {
    const SyntheticJob& present = case_.training->job;
    change_training([](SyntheticJob& job, Settings&) {
      job.model.widths = {job.model.widths.front(), job.model.widths.back()};
    });
    for (std::size_t i = 0; i < present.model.widths.size(); ++i) {
      for (const std::size_t width : smaller_numbers(present.model.widths[i], 1, 2)) {
        change_training([&](SyntheticJob& job, Settings&) { job.model.widths[i] = width; });
      }
    }
    for (const std::size_t rows : smaller_numbers(present.rows, 1, 6)) {
      change_training([&](SyntheticJob& job, Settings&) {
        job.rows = rows;
        job.sampler.batch = std::min(job.sampler.batch, rows);
      });
    }
    for (const std::size_t batch : smaller_numbers(present.sampler.batch, 1, 3)) {
      change_training([&](SyntheticJob& job, Settings&) { job.sampler.batch = batch; });
    }
  }

 private:
  static constexpr std::ptrdiff_t few_calls = 6;

  template <class Change>
  void change(Change how) {
    Case changed = case_;
    how(changed);
    if (!make_valid(changed)) return;
    fit_to_limits(changed, supported_.capabilities());
    if (changed == case_ || contains(found_, changed)) return;
    if (!supported_.capabilities().has_world(changed.ranks) && !changed.training) return;
    const SupportedCases smaller = supported_.in_world(changed.ranks);
    const auto offered = [&](const Call& call) {
      return supported_.offers(call) && smaller.offers(call);
    };
    if (std::all_of(changed.calls.begin(), changed.calls.end(), offered))
      found_.push_back(std::move(changed));
  }

  template <class Change>
  void change_calls(Change how) {
    change([&](Case& c) { std::for_each(c.calls.begin(), c.calls.end(), how); });
  }

  template <class Change>
  void change_training(Change how) {
    change([&](Case& c) { how(c.training->job, c.training->settings); });
  }

  const Case& case_;
  const SupportedCases& supported_;
  std::vector<Case> found_;
};

}  // namespace

std::vector<Case> simplify(const Case& tried, Simplification way, const SupportedCases& supported) {
  Simplifier simplifier(tried, supported);
  const bool training = tried.training.has_value();
  switch (way) {
    case Simplification::calls:
      if (!training) simplifier.calls();
      break;
    case Simplification::conditions:
      training ? simplifier.training_settings() : simplifier.conditions();
      break;
    case Simplification::arithmetic:
      training ? simplifier.training_arithmetic() : simplifier.arithmetic();
      break;
    case Simplification::ranks: simplifier.ranks(); break;
    case Simplification::size: training ? simplifier.training_size() : simplifier.size(); break;
  }
  return simplifier.take();
}

}  // namespace lockstep
