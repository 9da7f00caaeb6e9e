#include "properties/cases/registered_cases.hpp"

#include "properties/cases/case_builder.hpp"

namespace lockstep {
namespace {

class RegisteredCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  void add_cases() {
    turn_to(Collective::all_reduce);
    add_sizes();
    add_reductions();
    add_sequences();
  }

 private:
  Call registered(const Reduction& reduction, std::size_t count, bool in_place,
                  Family family = Family::exact) {
    Call made = call(reduction, count, in_place, family);
    made.layout = {.edge = coin_flip() ? Edge::back : Edge::front,
                   .input_offset = random_.one_in(3) ? random_.up_to(3) : 0,
                   .output_offset = random_.one_in(3) ? random_.up_to(3) : 0,
                   .registered = true};
    return made;
  }

  void add_sizes() {
    std::vector<std::size_t> counts{0, 1, world_ + 1, 64 * world_, 1031, 70'001};
    // From this size on, a kernel on the host writes its outputs in another way.
    if (world_ <= 3) counts.push_back(count_for(simplest(), 8 * mib) + 3);
    for (const std::size_t count : counts) {
      for (const bool in_place : {false, true})
        add(Stage::registered, {registered(simplest(), count, in_place)}, false);
    }
  }

  /// The calls are too large for a kernel to prefer a stage.
  void add_reductions() {
    for (const Reduction& reduction : choices_) {
      const std::size_t count = count_for(reduction, kib) + random_.up_to(40);
      add(Stage::registered,
          {registered(reduction, count, coin_flip(), random_.pick(plain_families))}, false);
    }
  }

  /// A late rank shows a kernel that touches a peer's buffers too early. The caller overwrites its
  /// buffers after each call, which shows one that touches them too late.
  void add_sequences() {
    for (const std::size_t count : {std::size_t{300}, std::size_t{20'000}}) {
      for (const bool in_place : {false, true}) {
        Call repeated = registered(simplest(), count, in_place);
        repeated.repeat = 6;
        repeated.late_rank = random_.between(0, supported_.world() - 1);
        repeated.late_microseconds = 300;
        add(Stage::registered,
            {repeated, call(simplest(), count, in_place), registered(next_sum(), 1, !in_place),
             registered(next_sum(), 2 * count, !in_place), call(simplest(), 3, in_place)},
            false);
      }
    }
  }
};

}  // namespace

std::vector<PlannedCase> registered_cases(const SupportedCases& supported) {
  RegisteredCaseBuilder builder(supported, 11);
  if (supported.capabilities().shares_buffers &&
      contains(supported.collectives(), Collective::all_reduce))
    builder.add_cases();
  return builder.take();
}

}  // namespace lockstep
