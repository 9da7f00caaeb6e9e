#include "properties/judges/hypotheses.hpp"

#include <cmath>
#include <functional>

#include <fmt/core.h>

#include "properties/judges/mpi_hypotheses.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

using Values = std::vector<Bits>;
/// Returns the values that a hypothesis says were reduced, in place of the inputs at this index.
using Operands = std::function<Values(std::size_t index)>;
/// One element's share of `Hypothesis::evidence`. It is empty if the element does not fit.
using Evidence = std::optional<double>;

/// Returns the place value of the lowest bit that is set in the significand.
double last_bit(double value) {
  int exponent = 0;
  const auto significand =
      static_cast<std::uint64_t>(std::ldexp(std::frexp(std::abs(value), &exponent), 53));
  return std::ldexp(1.0, exponent - 53 + std::countr_zero(significand));
}

class HypothesisSearch {
 public:
  HypothesisSearch(const Case& tried, const WrongOutput& wrong)
      : case_(tried),
        mismatch_(wrong.mismatch),
        call_(tried.calls[mismatch_.moment.call]),
        dtype_(call_.type.dtype),
        member_(call_.group, tried.ranks, wrong.world_rank),
        world_(static_cast<std::size_t>(member_.size)),
        check_(call_, mismatch_.moment.repetition, member_, wrong.allowed_error) {}

  Cause guess() const {
    if (all([&](const Sample& s) { return is_poison(s); })) return Cause::unwritten;
    if (compares() && !is_float(dtype_) && all_fit(opposite_signedness(), call_.op))
      return wrong_comparison().cause;
    return rounds() && !call_.is_lossy() && all_close() ? Cause::lost_precision
                                                        : Cause::wrong_value;
  }

  bool is_unwritten() const { return is_poison(mismatch_.samples[0]); }

  bool could_absorb_inputs() const {
    if (!reduces(call_.collective)) return false;
    const Sample& first = mismatch_.samples[0];
    Values values = column(check_.source_index(first.element));
    values.push_back(first.bits);
    const Op op = call_.op == Op::avg || call_.op == Op::mulsum ? Op::sum : call_.op;
    return Expectation::of_reduction(dtype_, op, values, false, values.size()).match(first.bits) ==
           Match::right;
  }

  std::vector<Hypothesis> search() {
    add_if_it_fits(
        [&](const Sample& s) { return is_poison(s) ? Evidence(width_of(dtype_)) : std::nullopt; },
        1,
        [&] {
          // No compressed input is large enough to tell that from a target that adds to its output.
          return Diagnosis{Cause::unwritten, call_.is_lossy()
                                                 ? "that is what the output held before the call"
                                                 : "it was never written"};
        });
    if (call_.is_mpi_only())
      return hypotheses_.empty() ? find_mpi_hypotheses(call_, check_, mismatch_)
                                 : std::move(hypotheses_);
    // In the other families of a compressed call, values repeat, and so would fit by chance.
    if (call_.is_lossy() && call_.family != Family::dominant && call_.family != Family::dense)
      return std::move(hypotheses_);
    try_other_arithmetic();
    try_other_calls();
    // Within a codec's bound most ranks' inputs do not show, so codec_diagnosis.cpp counts them.
    // A mulsum's factors go by position, which leaving out an input would change.
    if (reduces(call_.collective) && !call_.is_lossy() && call_.op != Op::mulsum)
      try_multiplicities();
    try_other_places();
    if (rounds() && !call_.is_lossy()) try_lost_precision();
    std::stable_sort(
        hypotheses_.begin(), hypotheses_.end(),
        [](const Hypothesis& a, const Hypothesis& b) { return a.elements > b.elements; });
    return std::move(hypotheses_);
  }

 private:
  bool compares() const {
    return reduces(call_.collective) && (call_.op == Op::min || call_.op == Op::max);
  }
  bool rounds() const {
    return reduces(call_.collective) && is_float(dtype_) && !compares() && !call_.is_mpi_only();
  }

  bool is_poison(const Sample& s) const {
    Bits poison = 0;
    std::memset(&poison, static_cast<int>(check_.inputs().poison()), size_of(dtype_));
    return s.bits == poison;
  }

  /// Returns the unsigned integer type of this width for a signed one, and the other way round.
  DType opposite_signedness() const {
    for (const DType other : every<DType>()) {
      if (!is_float(other) && other != dtype_ && size_of(other) == size_of(dtype_)) return other;
    }
    return dtype_;
  }

  Diagnosis wrong_comparison() const {
    return is_unsigned(dtype_)
               ? Diagnosis{Cause::compared_as_signed, "unsigned values were compared as signed"}
               : Diagnosis{Cause::compared_as_unsigned, "signed values were compared as unsigned"};
  }

  template <class Test>
  bool all(Test test) const {
    return std::all_of(mismatch_.samples.begin(), mismatch_.samples.end(), test);
  }

  Values column(std::size_t index) const {
    const auto values = check_.inputs().column(index);
    return {values.begin(), values.end()};
  }

  /// Returns what reducing these values may give. They need not add exactly, so rounding is
  /// allowed.
  Expectation predict(DType dtype, Op op, std::span<const Bits> values, std::size_t divisor) const {
    if (!call_.is_lossy() || (op != Op::sum && op != Op::avg))
      return Expectation::of_reduction(dtype, op, values, false, divisor);
    // The values' neighbours are unknown, but are usually no more than twice as large.
    const std::vector<double> numbers = FloatFormat(dtype).values(values);
    Neighbourhood around;
    for (const double number : numbers) around.magnitude += 2 * std::abs(number);
    const LossyBound bound(*call_.lossy, dtype, member_.size);
    return Expectation::of_compressed(dtype,
                                      bound.range(numbers, around, op == Op::avg ? divisor : 1));
  }

  bool fits(DType dtype, Op op, std::span<const Bits> values, Bits got, std::size_t divisor) const {
    if (values.empty()) return false;
    if (!reduces(call_.collective)) return contains(values, got);
    const Expectation expected = predict(dtype, op, values, divisor);
    const bool says_something =
        !is_float(dtype) || expected.match(FloatFormat(dtype).quiet_nan()) != Match::right;
    return says_something && expected.match(got) == Match::right;
  }

  bool all_fit(DType dtype, Op op) const {
    return all([&](const Sample& s) {
      return fits(dtype, op, check_.inputs().column(check_.source_index(s.element)), s.bits,
                  world_);
    });
  }

  /// Whether each error is small enough to come from rounding in the next narrower type, and does
  /// not look like the loss of one input.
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

  /// Returns the gap between neighbouring floating-point numbers near the value.
  double spacing_at(double value) const {
    const FloatFormat format(dtype_);
    return std::max(format.smallest(), std::ldexp(2 * format.unit_roundoff(), std::ilogb(value)));
  }

  /// Returns how many bits a hypothesis got right by predicting this wrong element to within
  /// `tolerance`. Bits that it shares with the right value do not count, nor does a zero or a NaN.
  double evidence_from(const Sample& s, double tolerance) const {
    const Expectation expected = check_.expectation(s.element);
    if (!is_float(dtype_)) {
      const auto length = [&](Bits bits) {
        return std::bit_width(std::min(bits & mask_of(dtype_), (0 - bits) & mask_of(dtype_)));
      };
      return static_cast<double>(std::min(length(s.bits), length(s.bits - expected.bits())));
    }
    const double got = FloatFormat(dtype_).value(s.bits);
    if (!std::isfinite(got) || got == 0) return 0;
    const double size = std::fmin(std::abs(got), std::abs(got - expected.ideal()));
    return std::max(0.0, std::log2(size / std::max(tolerance, last_bit(got))));
  }

  /// Adds a hypothesis if it fits the first wrong element. Its evidence is summed over the wrong
  /// elements up to the first that it does not fit.
  void add_if_it_fits(const std::function<Evidence(const Sample&)>& evidence_of, std::size_t rivals,
                      const std::function<Diagnosis()>& diagnosis) {
    double total = 0;
    std::size_t elements = 0;
    for (const Sample& s : mismatch_.samples) {
      const Evidence evidence = evidence_of(s);
      if (!evidence) break;
      total += *evidence;
      ++elements;
    }
    if (elements > 0)
      hypotheses_.push_back({diagnosis(), total, std::log2(static_cast<double>(rivals)), elements});
  }

  void consider(const Operands& operands, Op op, std::size_t divisor, std::size_t rivals,
                const std::function<Diagnosis()>& diagnosis, std::optional<DType> as = {}) {
    add_if_it_fits(
        [&](const Sample& s) -> Evidence {
          const Values values = operands(check_.source_index(s.element));
          if (!fits(as.value_or(dtype_), op, values, s.bits, divisor)) return std::nullopt;
          // A min or max is one of few values, so a wrong choice fits about one time in three.
          const bool chooses = reduces(call_.collective) && (op == Op::min || op == Op::max);
          if (chooses && contains(column(check_.source_index(s.element)), s.bits)) return 1.75;
          return evidence_from(
              s, reduces(call_.collective) ? predict(dtype_, op, values, divisor).width() : 0);
        },
        rivals, diagnosis);
  }

  void try_other_arithmetic() {
    if (!reduces(call_.collective)) return;
    const Operands same = [&](std::size_t index) { return column(index); };
    if (compares() && !is_float(dtype_))
      consider(
          same, call_.op, world_, 1, [&] { return wrong_comparison(); }, opposite_signedness());
    for (const Op op : arithmetic_ops()) {
      // Any nearby factor would fit these within a codec's bound, so codec_gain.cpp measures it.
      if (call_.is_lossy() && (op == Op::sum || op == Op::avg)) continue;
      // With only two inputs, every wrong min looks like a max, so that would prove nothing.
      if (op == call_.op || ((op == Op::min || op == Op::max) && world_ <= (compares() ? 2U : 1U)))
        continue;
      consider(same, op, world_, 1, [&] {
        return Diagnosis{Cause::wrong_operator,
                         fmt::format("that is the {} of the inputs", name_of(op))};
      });
    }
    if (call_.op == Op::avg && !call_.is_lossy()) {
      consider(same, Op::avg, world_ * world_, 1, [] {
        return Diagnosis{Cause::wrong_operator, "the sum was divided by the number of ranks twice"};
      });
    }
  }

  void try_lost_precision() {
    const FloatFormat format(dtype_);
    // A value from a narrower type ends in zero bits, where the right one does not.
    add_if_it_fits(
        [&](const Sample& s) -> Evidence {
          const double got = format.value(s.bits);
          const double ideal = check_.expectation(s.element).ideal();
          double size = std::abs(ideal);
          for (const Bits bits : column(check_.source_index(s.element)))
            size += call_.op == Op::prod ? 0 : std::abs(format.value(bits));
          const double bound = FloatFormat(DType::bf16).growth(2 * world_) * size;
          if (!(std::abs(got - ideal) <= bound) || !std::isfinite(bound)) return std::nullopt;
          if (got == 0 || ideal == 0) return 0;
          const double zeros =
              std::log2(last_bit(got) / std::max(last_bit(ideal), spacing_at(got)));
          return zeros >= 1 ? Evidence(zeros) : std::nullopt;
        },
        1,
        [] {
          return Diagnosis{Cause::lost_precision, "it has been through a narrower type"};
        });
    add_if_it_fits(
        [&](const Sample& s) {
          const double got = format.value(s.bits);
          const double ideal = check_.expectation(s.element).ideal();
          const double lost = ideal > 0 ? ideal - got : got - ideal;
          const bool fits = std::isfinite(lost) && lost > 0 && lost < spacing_at(ideal);
          return fits ? Evidence(1) : std::nullopt;
        },
        1,
        [] {
          return Diagnosis{Cause::lost_precision, "it was rounded toward zero, not to nearest"};
        });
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
          return Diagnosis{Cause::stale_data, fmt::format("that is the result of {}", when)};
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
            return Diagnosis{Cause::stale_data,
                             fmt::format("the input of rank {} comes from {}", rank, when)};
          });
    }
  }

  /// Tries every way of leaving out some ranks' inputs and of counting others twice.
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
    // A min or a max is the same however often it meets an input.
    if (compares())
      std::erase_if(patterns, [](const auto& pattern) { return contains(pattern, 2); });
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
    return {contains(pattern, 0) ? Cause::missing_input : Cause::doubled_input,
            joined(clauses, ", and ")};
  }

  /// Tries whether the whole result, or one rank's input, was taken from another index.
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
              return Diagnosis{Cause::misplaced_data, "that is the result for element " + place()};
            const Values values = column(there);
            const auto rank =
                std::find(values.begin(), values.end(), mismatch_.samples[0].bits) - values.begin();
            return Diagnosis{
                Cause::misplaced_data,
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
                  Cause::misplaced_data,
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
  std::vector<Hypothesis> hypotheses_;
};

}  // namespace

Cause guess_cause(const Case& tried, const WrongOutput& wrong) {
  return HypothesisSearch(tried, wrong).guess();
}

bool is_unwritten(const Case& tried, const WrongOutput& wrong) {
  return HypothesisSearch(tried, wrong).is_unwritten();
}

bool could_absorb_inputs(const Case& tried, const WrongOutput& wrong) {
  return HypothesisSearch(tried, wrong).could_absorb_inputs();
}

std::vector<Hypothesis> find_hypotheses(const Case& tried, const WrongOutput& wrong) {
  return HypothesisSearch(tried, wrong).search();
}

}  // namespace lockstep
