#include "collectives/schedules/schedule.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

class ScheduleRecorder final : public Builder {
 public:
  ScheduleRecorder(const Shape& shape, int rank, std::size_t operand_limit)
      : Builder(shape, rank), operand_limit_(operand_limit) {}

  Range scratch(std::size_t count) override {
    const Range range{Buffer::scratch, schedule_.scratch_count, count};
    // A negative length has become a huge one. The total must stay huge too, so that the mistake is
    // reported.
    if (__builtin_add_overflow(range.offset, count, &schedule_.scratch_count))
      schedule_.scratch_count = SIZE_MAX;
    return range;
  }

  void exchange(Transfers sends, Transfers receives, SourceLine source) override {
    const std::uint32_t reads = pool_unless_empty(sends);
    const std::uint32_t writes = pool_unless_empty(receives);
    if (reads + writes > 0) add(Step::Kind::exchange, reads, writes, source);
  }

  void reduce(Range to, Range left, Range right, SourceLine source) override {
    if (to.count == 0 && left.count == 0 && right.count == 0) return;
    for (const Range& range : {left, right, to}) schedule_.operands.push_back({0, range});
    add(Step::Kind::reduce, 2, 1, source);
  }

  void copy(Range to, Range from, SourceLine source) override {
    if (to == from || (to.count == 0 && from.count == 0)) return;
    for (const Range& range : {from, to}) schedule_.operands.push_back({0, range});
    add(Step::Kind::copy, 1, 1, source);
  }

  void phase(const char* name) override {
    if (!schedule_.phases.empty() && schedule_.phases.back().first == schedule_.steps.size())
      schedule_.phases.pop_back();
    schedule_.phases.emplace_back(schedule_.steps.size(), name != nullptr ? name : "");
  }

  Schedule finish() { return std::move(schedule_); }

 private:
  std::uint32_t pool_unless_empty(Transfers transfers) {
    std::uint32_t pooled = 0;
    for (const Transfer& transfer : transfers) {
      if (transfer.range.count == 0) continue;
      schedule_.operands.push_back(transfer);
      ++pooled;
    }
    return pooled;
  }

  void add(Step::Kind kind, std::uint32_t reads, std::uint32_t writes, SourceLine source) {
    if (schedule_.operands.size() > operand_limit_) throw TooManySteps();
    const auto end = static_cast<std::uint32_t>(schedule_.operands.size());
    schedule_.steps.push_back({kind, end - reads - writes, reads, writes, source});
  }

  std::size_t operand_limit_;
  Schedule schedule_;
};

}  // namespace

std::string describe(const Range& range) {
  const char* name = range.buffer == Buffer::input    ? "input"
                     : range.buffer == Buffer::output ? "output"
                                                      : "scratch";
  // These are signed, so that an offset or a length that went below zero is shown as negative.
  const auto first = static_cast<std::int64_t>(range.offset);
  const auto last = static_cast<std::int64_t>(range.offset + range.count - 1);
  if (range.count == 0) return fmt::format("no elements of {}", name);
  return range.count == 1 ? fmt::format("{}[{}]", name, first)
                          : fmt::format("{}[{}..{}]", name, first, last);
}

std::string describe(const SourceLine& source) {
  const std::string_view file = source.file != nullptr ? source.file : "?";
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), source.line);
}

Schedule record(const std::function<void(Builder&)>& algorithm, const Shape& shape, int rank,
                std::size_t operand_limit) {
  ScheduleRecorder recorder(shape, rank, operand_limit);
  algorithm(recorder);
  return recorder.finish();
}

void replay(const Schedule& schedule, Builder& builder) {
  builder.scratch(schedule.scratch_count);
  for (const Step& step : schedule.steps) {
    const auto reads = schedule.reads(step);
    const auto writes = schedule.writes(step);
    if (step.kind == Step::Kind::exchange) {
      builder.exchange(std::vector(reads.begin(), reads.end()),
                       std::vector(writes.begin(), writes.end()), step.source);
    } else if (step.kind == Step::Kind::reduce) {
      builder.reduce(writes[0].range, reads[0].range, reads[1].range, step.source);
    } else {
      builder.copy(writes[0].range, reads[0].range, step.source);
    }
  }
}

}  // namespace lockstep
