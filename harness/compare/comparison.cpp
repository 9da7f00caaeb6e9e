#include "harness/compare/comparison.hpp"

namespace lockstep {
namespace {

template <class Test>
std::size_t count_sizes(const std::vector<ComparedRun>& runs, Test test) {
  std::size_t total = 0;
  for (const ComparedRun& run : runs)
    total += static_cast<std::size_t>(std::ranges::count_if(run.sizes, test));
  return total;
}

}  // namespace

const Spellings& spellings(Conclusion /*conclusion*/) {
  static const Spellings known{"conclusion", {"no regression", "failed", "inconclusive"}};
  return known;
}

std::size_t Comparison::count(std::optional<Change> change) const {
  return count_sizes(runs,
                     [&](const ComparedSize& size) { return !change || size.change == change; });
}

std::size_t Comparison::slower_sweeps() const {
  return static_cast<std::size_t>(std::ranges::count_if(runs, [](const ComparedRun& run) {
    return run.whole && run.whole->change == Change::slower;
  }));
}

std::size_t Comparison::undecided() const {
  return count_sizes(runs, [&](const ComparedSize& size) {
    return size.change != Change::slower && !(size.at_most < rules.resolution());
  });
}

Conclusion Comparison::conclusion(bool strict) const {
  if (!wrong.empty() || count(Change::slower) + slower_sweeps() > 0 || (strict && !missing.empty()))
    return Conclusion::failed;
  const bool saw_all = count() > 0 && undecided() == 0 && missing.empty() && !compared_with_itself;
  return saw_all ? Conclusion::no_regression : Conclusion::inconclusive;
}

int Comparison::exit_code(bool strict) const {
  if (conclusion(strict) != Conclusion::inconclusive)
    return conclusion(strict) == Conclusion::failed ? exit_violation : exit_ok;
  const bool could_not_run = rules.must_detect || count() == 0 ||
                             (strict && compared_with_itself) || (cut_off && !missing.empty());
  return could_not_run ? exit_could_not_run : exit_ok;
}

}  // namespace lockstep
