#include "properties/cases/mpi_cases.hpp"

#include "properties/cases/case_builder.hpp"

namespace lockstep {
namespace {

class MpiCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  /// Every pair of type and operator gets one small case, and some get other sizes too: the first
  /// with each operator, and the first with each of MPI's own types.
  void add_lenient(bool thorough, const std::vector<std::size_t>& thresholds) {
    std::vector<Reduction> leading;
    std::set<Op> ops;
    std::set<NamedType> types;
    for (const Reduction& reduction : supported_.lenient_choices()) {
      const auto& [type, op] = reduction;
      const bool leads =
          ops.insert(op).second || (find_mpi_type(type) != nullptr && types.insert(type).second);
      if (!thorough && !(leads && depends_on_order(op))) continue;
      if (leads) leading.push_back(reduction);
      // The other pairs differ only in their arithmetic, which the small worlds show.
      if (leads || world_ <= 3 || random_.one_in(4))
        add(Stage::mpi_only, call(reduction, 16 * world_ + 3, coin_flip()));
    }
    for (const Reduction& reduction : leading) {
      for (const std::size_t count : {std::size_t{1}, 4 * world_, std::size_t{4099}})
        add(Stage::mpi_only, call(reduction, count, coin_flip()));
      if (!thorough && reduction.second != Op::user_noncommutative) continue;
      // An algorithm for large buffers often reorders the ranks, or takes the type to be dense.
      for (const std::size_t bytes : thresholds) {
        if (bytes <= 4 * mib && (depends_on_order(reduction.second) || random_.one_in(4)))
          add_past(reduction, bytes);
      }
      if (thorough && (reduction.second == Op::user_noncommutative || random_.one_in(4)))
        add_past(reduction, 300 * kib);
    }
  }

  /// Parts of equal size expose scratch memory and tags that the calls share.
  void add_in_flight() {
    for (const std::size_t calls : {2U, 3U, 9U}) {
      for (const std::size_t each :
           {std::size_t{1}, 4 * world_, std::size_t{301}, std::size_t{20'000}}) {
        for (const bool in_place : {false, true}) {
          Call parts =
              call(in_place ? simplest() : next(), calls * each + (coin_flip() ? 0 : 1), in_place);
          parts.layout.in_flight = calls;
          parts.late_microseconds = coin_flip() ? 300 : 0;
          parts.repeat = 2;
          add(Stage::in_flight, parts);
        }
      }
    }
  }

  bool has_all_reduce() {
    if (!contains(supported_.collectives(), Collective::all_reduce)) return false;
    turn_to(Collective::all_reduce);
    return true;
  }

 private:
  static bool depends_on_order(Op op) { return is_location(op) || op == Op::user_noncommutative; }

  /// The threshold may go by bytes or by elements, and was found with the simplest type.
  void add_past(const Reduction& reduction, std::size_t bytes) {
    const std::size_t size =
        std::min(size_of(reduction.first.dtype), size_of(simplest().first.dtype));
    add(Stage::mpi_only, call(reduction, bytes / size + world_ + 1, coin_flip()));
  }
};

}  // namespace

std::vector<PlannedCase> lenient_cases(const SupportedCases& supported, bool thorough,
                                       const std::vector<std::size_t>& thresholds) {
  MpiCaseBuilder builder(supported, 8);
  if (builder.has_all_reduce()) builder.add_lenient(thorough, thresholds);
  return builder.take();
}

std::vector<PlannedCase> in_flight_cases(const SupportedCases& supported) {
  MpiCaseBuilder builder(supported, 9);
  if (builder.has_all_reduce()) builder.add_in_flight();
  return builder.take();
}

}  // namespace lockstep
