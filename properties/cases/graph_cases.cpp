#include "properties/cases/graph_cases.hpp"

#include "properties/cases/case_builder.hpp"

namespace lockstep {
namespace {

class GraphCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  /// A graph freezes whatever the host passed to a kernel, such as an epoch or the choice between
  /// two buffers. Whether a later call notices may depend on the parity of the replays, and on
  /// whether it is an ordinary call or another graph.
  void add_graphs() {
    for (const Collective collective : supported_.collectives()) {
      turn_to(collective);
      for (const std::size_t count : {4 * world_, std::size_t{1031}, std::size_t{20'000}}) {
        for (const bool in_place : {false, true}) add_graphs_of(count, in_place);
        if (collective != supported_.collectives()[0]) break;
      }
    }
    if (supported_.collectives().empty()) return;
    turn_to(supported_.collectives()[0]);
    for (const std::size_t count : {std::size_t{0}, count_for(simplest(), mib) + 1})
      add(Stage::graphs, {graph_call(simplest(), count, coin_flip(), 2)}, false);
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
};

}  // namespace

std::vector<PlannedCase> graph_cases(const SupportedCases& supported) {
  GraphCaseBuilder builder(supported, 3);
  if (supported.scope().graphs) builder.add_graphs();
  return builder.take();
}

}  // namespace lockstep
