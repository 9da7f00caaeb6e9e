#include "properties/cases/view_cases.hpp"

#include <utility>

#include "properties/cases/case_builder.hpp"

namespace lockstep {
namespace {

class ViewCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  /// A view has other data between its elements, as a column of a matrix has.
  void add_views() {
    for (const Collective collective : supported_.collectives()) {
      if (larger_buffer_chunks(collective, 2) > 1) continue;
      turn_to(collective);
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
    turn_to(Collective::all_reduce);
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
};

}  // namespace

std::vector<PlannedCase> view_cases(const SupportedCases& supported) {
  ViewCaseBuilder builder(supported, 6);
  if (supported.capabilities().strided_views) builder.add_views();
  if (supported.capabilities().gradient_hook) builder.add_buckets();
  return builder.take();
}

}  // namespace lockstep
