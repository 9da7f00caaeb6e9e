#include "collectives/prover/step_rules.hpp"

#include <fmt/core.h>

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep {
namespace {

class StepRules {
 public:
  StepRules(const Schedule& schedule, const Shape& shape, int rank)
      : schedule_(schedule), shape_(shape), rank_(rank) {}

  std::optional<Flaw> flaw_of(const Step& step) {
    const bool exchange = step.kind == Step::Kind::exchange;
    const std::size_t scratch = schedule_.scratch_count;
    for (const Transfer& read : schedule_.reads(step)) {
      if (auto flaw = bounds_flaw(read.range, exchange ? "sends" : "reads", shape_, scratch))
        return flaw;
    }
    for (const Transfer& write : schedule_.writes(step)) {
      if (auto flaw = bounds_flaw(write.range, exchange ? "receives" : "writes", shape_, scratch))
        return flaw;
      if (auto flaw = ownership_flaw(write.range, shape_, rank_)) return flaw;
    }
    return exchange ? flaw_of_exchange(step) : flaw_of_local(step);
  }

 private:
  struct Access {
    Range place;
    const Transfer* transfer;
    bool writes;
  };

  std::optional<Flaw> flaw_of_local(const Step& step) const {
    const Range& to = schedule_.writes(step)[0].range;
    for (const Transfer& read : schedule_.reads(step)) {
      if (read.range.count != to.count) {
        return Flaw{Obligation::matching, Cause::lengths_differ,
                    fmt::format("reads {} but writes {}, which differ in length",
                                describe(read.range), describe(to))};
      }
      if (auto flaw = overlap_flaw(read.range, to, shape_, rank_)) return flaw;
    }
    return std::nullopt;
  }

  std::optional<Flaw> flaw_of_exchange(const Step& step) {
    accesses_.clear();
    for (const bool writes : {false, true}) {
      for (const Transfer& transfer : writes ? schedule_.writes(step) : schedule_.reads(step)) {
        if (transfer.peer < 0 || transfer.peer >= shape_.world) {
          return Flaw{
              Obligation::matching, Cause::no_such_peer,
              fmt::format("{} rank {}, in a world of {}", writes ? "receives from" : "sends to",
                          transfer.peer, shape_.world)};
        }
        accesses_.push_back({resolve(transfer.range, shape_, rank_), &transfer, writes});
      }
    }
    std::sort(accesses_.begin(), accesses_.end(), [](const Access& a, const Access& b) {
      return std::pair(a.place.buffer, a.place.offset) < std::pair(b.place.buffer, b.place.offset);
    });
    // The accesses are sorted by their start, so each needs comparing only with the earlier read
    // and the earlier write that reach furthest.
    const auto end = [](const Access& a) {
      return std::pair(a.place.buffer, a.place.offset + a.place.count);
    };
    const Access* read = nullptr;
    const Access* write = nullptr;
    for (const Access& access : accesses_) {
      if (write != nullptr && overlap(write->place, access.place)) return race(*write, access);
      if (read != nullptr && access.writes && overlap(read->place, access.place))
        return race(access, *read);
      const Access*& furthest = access.writes ? write : read;
      if (furthest == nullptr || end(access) > end(*furthest)) furthest = &access;
    }
    return std::nullopt;
  }

  static Flaw race(const Access& write, const Access& other) {
    const auto side = [](const Access& access) {
      return fmt::format("{} {} {} rank {}", access.writes ? "receives" : "sends",
                         describe(access.transfer->range), access.writes ? "from" : "to",
                         access.transfer->peer);
    };
    const bool aliased = write.transfer->range.buffer != other.transfer->range.buffer;
    return {Obligation::races, Cause::race,
            fmt::format("has a race: it {} while it {}{}", side(write), side(other),
                        aliased ? ", and in place these are the same memory" : "")};
  }

  const Schedule& schedule_;
  const Shape& shape_;
  int rank_;
  std::vector<Access> accesses_;
};

}  // namespace

std::optional<Flaw> bounds_flaw(const Range& range, std::string_view verb, const Shape& shape,
                                std::size_t scratch_count) {
  std::size_t size = scratch_count;
  if (range.buffer == Buffer::input) size = input_count(shape.collective, shape.count, shape.world);
  if (range.buffer == Buffer::output)
    size = output_count(shape.collective, shape.count, shape.world);
  if (range.offset <= size && range.count <= size - range.offset) return std::nullopt;
  return Flaw{
      Obligation::bounds, Cause::out_of_bounds,
      fmt::format("{} {}, outside a buffer of {}", verb, describe(range), with_commas(size))};
}

std::optional<Flaw> ownership_flaw(const Range& written, const Shape& shape, int rank) {
  if (written.buffer == Buffer::scratch) return std::nullopt;
  const auto flaw = [&](Cause cause, const char* why) {
    return Flaw{Obligation::bounds, cause, fmt::format("writes {}, {}", describe(written), why)};
  };
  if (written.buffer == Buffer::input && !shape.in_place)
    return flaw(Cause::input_changed, "which out of place is the caller's");
  if (!has_output(shape.collective, rank, shape.root)) {
    return flaw(written.buffer == Buffer::input ? Cause::input_changed : Cause::wrote_unused_output,
                "though only the root has an output");
  }
  if (!shape.in_place || !keeps_input_in_place(shape.collective, rank, shape.root))
    return std::nullopt;
  const Range place = resolve(written, shape, rank);
  const Range output = resolve({Buffer::output, 0, shape.count}, shape, rank);
  if (place.offset >= output.offset && place.offset + place.count <= output.offset + output.count)
    return std::nullopt;
  return flaw(Cause::input_changed, "which lies outside this rank's own share");
}

std::optional<Flaw> overlap_flaw(const Range& read, const Range& written, const Shape& shape,
                                 int rank) {
  const Range from = resolve(read, shape, rank);
  const Range to = resolve(written, shape, rank);
  if (from == to || !overlap(from, to)) return std::nullopt;
  return Flaw{Obligation::races, Cause::race,
              fmt::format("has a race: it writes {} while it reads {}, which overlap in part",
                          describe(written), describe(read))};
}

std::optional<Flaw> first_step_flaw(const Schedule& schedule, const Shape& shape, int rank,
                                    const SiteNamer& name) {
  if (schedule.scratch_count > max_scratch_count) {
    return Flaw{Obligation::bounds, Cause::out_of_bounds,
                fmt::format("rank {} asks for more than 2^60 elements of scratch: did a length go "
                            "below zero?",
                            rank)};
  }
  StepRules rules(schedule, shape, rank);
  for (std::uint32_t index = 0; index < schedule.steps.size(); ++index) {
    if (auto flaw = rules.flaw_of(schedule.steps[index])) {
      flaw->message = name({rank, index}) + " " + flaw->message;
      return flaw;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
