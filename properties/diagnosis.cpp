#include "properties/diagnosis.hpp"

#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "properties/output_check.hpp"

namespace lockstep {
namespace {

using Values = std::vector<Bits>;
/// What was really reduced, by a hypothesis, for the element that comes from this input index.
using Operands = std::function<Values(std::size_t index)>;

class Detective {
 public:
  Detective(const Case& tried, int world_rank, const Mismatch& mismatch)
      : case_(tried),
        mismatch_(mismatch),
        call_(tried.calls[mismatch.moment.call]),
        dtype_(call_.type.dtype),
        member_(call_.group, tried.ranks, world_rank),
        world_(static_cast<std::size_t>(member_.size)),
        check_(call_, mismatch.moment.repetition, member_) {}

  Diagnosis arithmetic() const {
    Bits poison = 0;
    std::memset(&poison, static_cast<int>(check_.inputs().poison()), size_of(dtype_));
    if (all([&](const Sample& s) { return s.bits == poison; }))
      return {"unwritten", "it was never written"};
    if (!reduces(call_.collective)) return {unknown_cause, ""};

    if (!is_float(dtype_) && (call_.op == Op::min || call_.op == Op::max)) {
      // The signed and unsigned types of one width are neighbours.
      const auto twin = static_cast<DType>(static_cast<int>(dtype_) ^ 1);
      if (all_fit(twin, call_.op)) {
        return is_unsigned(dtype_)
                   ? Diagnosis{"compared-as-signed", "unsigned values were compared as signed"}
                   : Diagnosis{"compared-as-unsigned", "signed values were compared as unsigned"};
      }
    }
    if (is_float(dtype_) && call_.op != Op::min && call_.op != Op::max && all_close()) {
      return {"lost-precision", "it was computed in a narrower type, or not rounded to nearest"};
    }
    return {unknown_cause, ""};
  }

  Diagnosis search(const Diagnosis& otherwise) {
    try_other_arithmetic();
    try_other_calls();
    if (reduces(call_.collective)) try_multiplicities();
    try_other_places();
    if (best_fits_ > 0) return best_;
    if (call_.family == Family::special) return {"special-value", ""};
    return otherwise;
  }

 private:
  template <class Test>
  bool all(Test test) const {
    return std::all_of(mismatch_.samples.begin(), mismatch_.samples.end(), test);
  }

  Values column(std::size_t index) const {
    const auto values = check_.inputs().column(index);
    return {values.begin(), values.end()};
  }

  bool fits(DType dtype, Op op, const Values& values, Bits got, std::size_t divisor) const {
    if (values.empty()) return false;
    if (!reduces(call_.collective)) return contains(values, got);
    // Inputs from elsewhere need not add exactly, so rounding is allowed.
    const Expectation expected = Expectation::of_reduction(dtype, op, values, false, divisor);
    const bool says_something =
        !is_float(dtype) || expected.match(FloatFormat(dtype).quiet_nan()) != Match::right;
    return says_something && expected.match(got) == Match::right;
  }

  bool all_fit(DType dtype, Op op) const {
    return all([&](const Sample& s) {
      return fits(dtype, op, column(check_.source_index(s.element)), s.bits, world_);
    });
  }

  /// Within what the next narrower type would allow, and nearer than losing any one input.
  bool all_close() const {
    const FloatFormat format(dtype_);
    const double slack = dtype_ == DType::f64   ? 0x1p-22
                         : dtype_ == DType::f32 ? 0x1p-7
                                                : 4 * format.unit_roundoff();
    return all([&](const Sample& s) {
      const double ideal = check_.expectation(s.element).ideal();
      double size = call_.op == Op::prod ? std::abs(ideal) : 0;
      Values values = column(check_.source_index(s.element));
      for (std::size_t rank = 0; rank < world_; ++rank) {
        if (call_.op != Op::prod) size += std::abs(format.value(values[rank]));
        Values without = values;
        without.erase(without.begin() + static_cast<std::ptrdiff_t>(rank));
        if (call_.family == Family::exact && fits(dtype_, call_.op, without, s.bits, world_))
          return false;
      }
      // A lone input can only have been rounded, which leaves its last bits clear.
      return std::abs(format.value(s.bits) - ideal) <= slack * size &&
             (world_ > 1 || s.bits % 256 == 0);
    });
  }

  /// Keeps the hypothesis that fits the first sample and the most others, unless one of so many
  /// `rivals` could have done so by chance.
  void consider(const Operands& operands, Op op, std::size_t divisor, std::size_t rivals,
                const std::function<Diagnosis()>& diagnosis) {
    std::size_t fitting = 0;
    for (const Sample& s : mismatch_.samples) {
      if (fits(dtype_, op, operands(check_.source_index(s.element)), s.bits, divisor)) ++fitting;
      if (fitting == 0) return;
    }
    const int bits = is_float(dtype_) ? FloatFormat(dtype_).precision - 2 : width_of(dtype_);
    const double evidence =
        static_cast<double>(fitting) * bits - std::log2(static_cast<double>(rivals));
    if (fitting <= best_fits_ || evidence < 4) return;
    best_fits_ = fitting;
    best_ = diagnosis();
  }

  void try_other_arithmetic() {
    if (!reduces(call_.collective)) return;
    const Operands same = [&](std::size_t index) { return column(index); };
    for (const Op op : every<Op>()) {
      // The min or max of a column is one rank's input, which other hypotheses name better.
      if (op == call_.op || op == Op::min || op == Op::max) continue;
      consider(same, op, world_, 1, [&] {
        return Diagnosis{"wrong-operator",
                         fmt::format("that is the {} of the inputs", name_of(op))};
      });
    }
    if (call_.op == Op::min || call_.op == Op::max) {
      const Op opposite = call_.op == Op::min ? Op::max : Op::min;
      if (world_ > 2 && mismatch_.samples.size() > 3 && all_fit(dtype_, opposite)) {
        best_fits_ = SIZE_MAX;
        best_ = {"wrong-operator", fmt::format("that is the {} of the inputs", name_of(opposite))};
      }
    }
    if (call_.op == Op::avg) {
      consider(same, Op::avg, world_ * world_, 1, [] {
        return Diagnosis{"wrong-operator", "the sum was divided by the number of ranks twice"};
      });
    }
  }

  void try_other_calls() {
    const auto [index, repetition] = mismatch_.moment;
    if (repetition > 0) {
      try_call(call_, repetition - 1, "the call before");
    } else if (index > 0) {
      try_call(case_.calls[index - 1], case_.calls[index - 1].repeat - 1, "the call before");
    }
    if (repetition > 1) try_call(call_, repetition - 2, "two calls before");
    if (repetition + 1 < call_.repeat) {
      try_call(call_, repetition + 1, "the next call");
    } else if (index + 1 < case_.calls.size()) {
      try_call(case_.calls[index + 1], 0, "the next call");
    }
  }

  void try_call(const Call& other, std::size_t repetition, const char* when) {
    if (other.type.dtype != dtype_ || other.group != call_.group || other.count == 0) return;
    const Inputs inputs(other, repetition, member_);
    const auto held = [&](std::size_t index) { return index % inputs.period() < inputs.columns(); };
    consider(
        [&](std::size_t index) {
          return held(index) ? Values(inputs.column(index).begin(), inputs.column(index).end())
                             : Values{};
        },
        other.op, world_, 1,
        [&] {
          return Diagnosis{"stale-data", fmt::format("that is the result of {}", when)};
        });
    for (std::size_t rank = 0; rank < world_ && reduces(call_.collective); ++rank) {
      consider(
          [&](std::size_t index) {
            if (!held(index)) return Values{};
            Values values = column(index);
            values[rank] = inputs.column(index)[rank];
            return values;
          },
          call_.op, world_, world_,
          [&] {
            return Diagnosis{"stale-data",
                             fmt::format("the input of rank {} comes from {}", rank, when)};
          });
    }
  }

  /// Each rank's input taken never, once or twice.
  void try_multiplicities() {
    std::vector<std::vector<int>> patterns;
    if (world_ <= 8) {
      patterns.emplace_back();
      for (std::size_t rank = 0; rank < world_; ++rank) {
        std::vector<std::vector<int>> longer;
        for (const auto& pattern : patterns) {
          for (const int times : {1, 0, 2}) longer.emplace_back(pattern).push_back(times);
        }
        patterns = std::move(longer);
      }
    }
    for (std::size_t rank = 0; world_ > 8 && rank < world_; ++rank) {
      for (const int times : {0, 2}) patterns.emplace_back(world_, 1)[rank] = times;
      patterns.emplace_back(world_, 0)[rank] = 1;
      std::fill_n(patterns.emplace_back(world_, 0).begin(), rank, 1);
    }
    std::stable_sort(patterns.begin(), patterns.end(), [](const auto& a, const auto& b) {
      return std::count(a.begin(), a.end(), 1) > std::count(b.begin(), b.end(), 1);
    });
    for (const auto& pattern : patterns) {
      consider(
          [&](std::size_t index) {
            Values values;
            for (std::size_t rank = 0; rank < world_; ++rank) {
              values.insert(values.end(), static_cast<std::size_t>(pattern[rank]),
                            check_.inputs().column(index)[rank]);
            }
            return values;
          },
          call_.op, world_, patterns.size(), [&] { return name_pattern(pattern); });
    }
  }

  static Diagnosis name_pattern(const std::vector<int>& pattern) {
    std::vector<std::string> clauses;
    for (const int times : {0, 2}) {
      std::vector<int> ranks;
      for (std::size_t rank = 0; rank < pattern.size(); ++rank) {
        if (pattern[rank] == times) ranks.push_back(static_cast<int>(rank));
      }
      if (ranks.empty()) continue;
      const bool one = ranks.size() == 1;
      clauses.push_back(fmt::format("the input{} of {} {} {}", one ? "" : "s", rank_list(ranks),
                                    one ? "is" : "are", times == 0 ? "missing" : "counted twice"));
    }
    return {contains(pattern, 0) ? "missing-input" : "doubled-input", joined(clauses, ", and ")};
  }

  /// The whole result, or one rank's input, taken from another index.
  void try_other_places() {
    const Inputs& inputs = check_.inputs();
    const std::size_t here = check_.source_index(mismatch_.samples[0].element);
    const std::size_t ranks = reduces(call_.collective) && world_ <= 16 ? world_ : 0;
    for (std::size_t there = 0; there < inputs.columns(); ++there) {
      const auto shifted = [&](std::size_t index) {
        return (index - here + there) % inputs.period();
      };
      const auto place = [&] {
        return inputs.columns() < inputs.period()
                   ? std::to_string(there)
                   : fmt::format("{} (mod {})", there, inputs.period());
      };
      consider(
          [&](std::size_t index) {
            return shifted(index) < inputs.columns() ? column(shifted(index)) : Values{};
          },
          call_.op, world_, inputs.columns(),
          [&] {
            if (reduces(call_.collective))
              return Diagnosis{"misplaced-data", "that is the result for element " + place()};
            const Values values = column(there);
            const auto rank =
                std::find(values.begin(), values.end(), mismatch_.samples[0].bits) - values.begin();
            return Diagnosis{
                "misplaced-data",
                fmt::format("that is element {} of the input of rank {}", place(), rank)};
          });
      for (std::size_t rank = 0; rank < ranks; ++rank) {
        consider(
            [&](std::size_t index) {
              if (shifted(index) >= inputs.columns()) return Values{};
              Values values = column(index);
              values[rank] = inputs.column(shifted(index))[rank];
              return values;
            },
            call_.op, world_, inputs.columns() * world_,
            [&] {
              return Diagnosis{
                  "misplaced-data",
                  fmt::format("the input of rank {} was taken from element {}", rank, place())};
            });
      }
    }
  }

  const Case& case_;
  const Mismatch& mismatch_;
  const Call& call_;
  DType dtype_;
  Membership member_;
  std::size_t world_;
  OutputCheck check_;
  Diagnosis best_;
  std::size_t best_fits_ = 0;
};

}  // namespace

Diagnosis diagnose_quickly(const Case& tried, int world_rank, const Mismatch& mismatch) {
  return Detective(tried, world_rank, mismatch).arithmetic();
}

Diagnosis diagnose(const Case& tried, int world_rank, const Mismatch& mismatch) {
  Detective detective(tried, world_rank, mismatch);
  Diagnosis found = detective.arithmetic();
  if (found.cause != unknown_cause && found.cause != "lost-precision") return found;
  // A small error may also be a small input that went astray, which the search can tell exactly.
  return detective.search(found);
}

}  // namespace lockstep
