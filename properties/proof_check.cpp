#include "properties/proof_check.hpp"

#include <future>

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"
#include "properties/findings/same_fault.hpp"

#include "properties/judges/stop_symptom.hpp"

namespace lockstep {
namespace {

/// A pipelined schedule grows with its count. Above this one, it may be too long to prove.
constexpr std::size_t largest_ordinary_count = 1 << 17;

using Status = ProofReport::Status;

Case case_of(const Shape& shape) {
  return {shape.world,
          {{.collective = shape.collective,
            .count = shape.count,
            .in_place = shape.in_place,
            .root = shape.root}}};
}

/// Each collective has a schedule of its own. A flaw's cause is left out of the comparison, since
/// one wrong step may lose an input in one world and count it twice in another.
Signature signature_of_flaw(const Case& shape, const Symptom& flaw) {
  Signature signature(shape, flaw);
  if (flaw.is_wrong_value()) signature.symptom.cause = Cause::wrong_value;
  signature.is_shrunk = true;
  signature.needs.collective = true;
  return signature;
}

std::set<int> roots_of(Collective collective, int world) {
  if (!is_rooted(collective)) return {0};
  if (world > max_world_with_every_root(collective)) return {0, 1, world / 2, world - 1};
  std::set<int> roots;
  for (int root = 0; root < world; ++root) roots.insert(root);
  return roots;
}

class ProofChecker {
 public:
  ProofChecker(const ScheduleExtent& extent, const Prover& prover, const ProofScope& scope,
               ProofReport& report)
      : extent_(extent), prover_(prover), scope_(scope), report_(report) {
    report_.in_chunks = extent.own_shapes.has_value();
    for (const Obligation obligation : every<Obligation>())
      report_.obligations[obligation] = Status::not_applicable;
  }
  ProofChecker(const ProofChecker&) = delete;
  ProofChecker& operator=(const ProofChecker&) = delete;
  ~ProofChecker() { report_.seconds = watch_.seconds(); }

  /// Notes for each finding the worlds that are free of it. A proof ends at its first flaw, so a
  /// world with any violation does not count.
  void note_passing_worlds() {
    for (Finding& finding : report_.findings) {
      for (const auto& [world, counts] : report_.counts) {
        if (!broken_worlds_.contains(world) && !finding.worlds.contains(world) &&
            counts.back() >= finding.tried.calls[0].count) {
          finding.passing_worlds.insert(world);
        }
      }
    }
  }

  void prove_code(const std::function<void(int)>& progress) {
    for (const int world : scope_.worlds) {
      count_before_ = 0;
      for (const std::size_t count : counts_for(world)) {
        if (progress) progress(world);
        if (!prove_case(order_for(world, count))) return;
        count_before_ = count;
      }
    }
  }

  void prove_file() {
    const std::vector<Shape>& shapes = *extent_.own_shapes;
    if (shapes.empty()) {
      report_.refusal = fmt::format(
          "its collective, {}, is unsupported: only allreduce, reduce_scatter, allgather and "
          "alltoall files can be proved, since the others do not say what they should compute",
          extent_.unknown_collective);
      return;
    }
    const Shape& shape = shapes[0];
    const auto fits = [&](std::size_t count) { return count % shape.count == 0; };
    if (!contains(scope_.worlds, shape.world) || !contains(scope_.collectives, shape.collective)) {
      report_.refusal = fmt::format("the file is for {} on {}, which was not asked for",
                                    name_of(shape.collective),
                                    counted(static_cast<std::size_t>(shape.world), "rank"));
    } else if (!std::all_of(scope_.counts.begin(), scope_.counts.end(), fits)) {
      report_.refusal =
          fmt::format("the runtime uses the file only for counts that {} divides", shape.count);
    } else {
      prove_case({shapes});
    }
  }

 private:
  bool chooses_counts() const { return scope_.counts.empty() && !report_.in_chunks; }
  bool is_optional(std::size_t count) const {
    return chooses_counts() && count > largest_ordinary_count;
  }

  std::size_t round_up_to_limits(std::size_t count) const {
    const std::size_t step = scope_.limits.count_multiple;
    return (std::max(count, scope_.limits.min_count) + step - 1) / step * step;
  }

  std::set<std::size_t> counts_for(int world) const {
    std::set<std::size_t> counts;
    for (const std::size_t count : chooses_counts() ? awkward_counts(world) : scope_.counts)
      counts.insert(round_up_to_limits(count));
    return counts;
  }

  ProofOrder order_for(int world, std::size_t count) const {
    ProofOrder order;
    const auto ranks = static_cast<std::size_t>(world);
    if (chooses_counts()) {
      const std::size_t least = is_optional(count) && !extent_.is_kernel ? 1 << 17 : 1 << 22;
      order.operand_limit = std::clamp(16 * ranks * ranks, least, max_operands);
    }
    for (const Collective collective : extent_.collectives) {
      if (!contains(scope_.collectives, collective)) continue;
      for (const int root : roots_of(collective, world)) {
        order.shapes.push_back({collective, world, count, root, false});
        if (extent_.exchanges_in_place || !exchanges(collective))
          order.shapes.push_back({collective, world, count, root, true});
      }
    }
    return order;
  }

  /// Returns false if no further case should be tried.
  bool prove_case(const ProofOrder& order) {
    if (order.shapes.empty()) return false;
    const ProofAnswer answer = prover_(order);
    const Shape& first = order.shapes[0];
    const std::string where =
        fmt::format("{} and {}", counted(static_cast<std::size_t>(first.world), "rank"),
                    counted(first.count, "element"));
    if (answer.stop) return file_stop(order, answer, where);

    bool whole = true;
    for (const Proof& proof : answer.proofs) {
      if (proof.status == Proof::Status::unsupported) {
        ++report_.skips["a world that the schedule does not support"];
        return true;
      }
      whole = whole && proof.status == Proof::Status::done;
    }
    if (whole) tally(order, answer);
    std::set<std::size_t> seen;
    for (std::size_t i = 0; i < answer.proofs.size(); ++i) {
      for (const Symptom& symptom : symptoms_of(answer, i))
        seen.insert(file(order.shapes[i], symptom, order.operand_limit));
    }
    for (const std::size_t finding : seen) ++report_.findings[finding].failures;
    if (whole) return true;
    ++report_.skips["too many steps at so large a count"];
    if (is_optional(first.count)) return true;
    report_.incomplete_reason =
        fmt::format("at {} its steps name more than the limit of {} ranges; does a loop never end?",
                    where, with_commas(order.operand_limit));
    return false;
  }

  bool file_stop(const ProofOrder& order, const ProofAnswer& answer, const std::string& where) {
    const Symptom symptom = symptoms_of(answer)[0];
    report_.incomplete_reason = "the proof stopped at " + where;
    for (auto& [obligation, status] : report_.obligations)
      status = std::max(status, Status::not_reached);
    if (symptom.maybe_external) {
      report_.incomplete_reason += ": the prover was killed or stopped, perhaps for lack of memory";
    } else {
      const Shape& shape =
          order.shapes[std::min(answer.stop->moment.call, order.shapes.size() - 1)];
      ++report_.findings[file(shape, symptom, 0)].failures;
    }
    return false;
  }

  void tally(const ProofOrder& order, const ProofAnswer& answer) {
    const Shape& first = order.shapes[0];
    ++report_.cases;
    report_.counts[first.world].push_back(first.count);
    std::map<Property, Status> properties;
    for (std::size_t i = 0; i < order.shapes.size(); ++i) {
      const Proof& proof = answer.proofs[i];
      report_.collectives.insert(order.shapes[i].collective);
      report_.placements.insert(order.shapes[i].in_place);
      for (auto& [obligation, overall] : report_.obligations) {
        const Status status = proof.holds(obligation)               ? Status::proved
                              : proof.examined.contains(obligation) ? Status::failed
                              : proof.holds(Obligation::provenance) ? Status::not_applicable
                                                                    : Status::not_reached;
        overall = std::max(overall, status);
        Status& property = properties[property_of(obligation)];
        property = std::max(property, status);
      }
    }
    for (const auto& [property, status] : properties) {
      Tally& tally = report_.properties[property];
      tally.cases += status == Status::proved || status == Status::failed ? 1 : 0;
      tally.failed += status == Status::failed ? 1 : 0;
      tally.skipped += status == Status::not_reached ? 1 : 0;
    }

    const Proof& proof = answer.proofs[0];
    const auto ranks = static_cast<std::size_t>(first.world);
    if (!proof.sent.empty() && (!chooses_counts() || first.count == ranks * ranks))
      report_.traffic.push_back({first, proof.steps, proof.sent});
  }

  /// Returns the index of the symptom's finding. Cases are proved smallest first, so the first one
  /// that fails becomes the finding's own.
  std::size_t file(const Shape& shape, const Symptom& symptom, std::size_t operand_limit) {
    std::vector<Finding>& findings = report_.findings;
    auto finding = std::find_if(findings.begin(), findings.end(), [&](const Finding& known) {
      return same_fault(signature_of_flaw(known.tried, known.symptom),
                        signature_of_flaw(case_of(shape), symptom));
    });
    if (finding == findings.end()) {
      const std::vector<NamedType> types = Capabilities::all_types();
      const std::vector<Op> ops = arithmetic_ops();
      finding = findings.insert(finding, {.symptom = symptom,
                                          .tried = case_of(shape),
                                          .types = {types.begin(), types.end()},
                                          .ops = {ops.begin(), ops.end()},
                                          .from_proof = true});
      if (chooses_counts() && operand_limit > 0) shrink_count(*finding, operand_limit);
    }
    finding->record(case_of(shape), symptom);
    if (symptom.is_violation()) broken_worlds_.insert(shape.world);
    return static_cast<std::size_t>(finding - findings.begin());
  }

  /// Bisects between the last count that passed and the one that failed, to find the threshold.
  void shrink_count(Finding& finding, std::size_t operand_limit) const {
    Shape shape = shape_of(finding.tried);
    std::size_t passing = count_before_;
    std::size_t& failing = finding.tried.calls[0].count;
    while (failing > round_up_to_limits(passing + 1)) {
      shape.count = std::min(round_up_to_limits(passing + (failing - passing) / 2),
                             failing - scope_.limits.count_multiple);
      const std::vector<Symptom> symptoms = symptoms_of(prover_({{shape}, operand_limit}));
      const auto same = std::find_if(symptoms.begin(), symptoms.end(),
                                     [&](const Symptom& s) { return alike(s, finding.symptom); });
      (same == symptoms.end() ? passing : failing) = shape.count;
      if (same != symptoms.end()) finding.symptom = *same;
    }
    finding.minimal = true;
    finding.record(finding.tried, finding.symptom);
  }

  const ScheduleExtent& extent_;
  const Prover& prover_;
  const ProofScope& scope_;
  ProofReport& report_;
  Stopwatch watch_;
  std::size_t count_before_ = 0;
  std::set<int> broken_worlds_;
};

}  // namespace

const Spellings& spellings(Status) {
  static const Spellings known{"status", {"not applicable", "proved", "not reached", "failed"}};
  return known;
}

std::vector<std::size_t> awkward_counts(int world) {
  const auto w = static_cast<std::size_t>(world);
  constexpr std::size_t past_32_bits = std::size_t{1} << 33;
  std::set<std::size_t> counts{0, 1, w * w, past_32_bits + w + 1};
  if (world <= 64) {
    counts.insert(
        {2, 3, w - 1, w, w + 1, 2 * w + w / 2, w * w + w - 1, 4099, 65'537, (1 << 22) + 1});
  }
  // Small worlds get every remainder twice: once with some chunks empty, and once with none.
  for (std::size_t count = 0; world <= 16 && count <= 2 * w + 1; ++count) counts.insert(count);
  return {counts.begin(), counts.end()};
}

ProofAnswer carry_out(const ProofOrder& order, const Provable& source,
                      const std::function<void(std::size_t)>& on_shape) {
  ProofAnswer answer;
  const auto prove = [&](std::size_t index) {
    return source.prove(order.shapes[index],
                        {order.operand_limit, order.traced ? &answer.trace : nullptr});
  };
  // A large world is proved two shapes at a time, up to the size that memory allows. That is not
  // done for a user's schedule, since a crash could then not be traced to its shape.
  const int world = order.shapes.at(0).world;
  const bool in_pairs = world > 128 && world <= 1024 && !order.traced && source.extent().built_in;
  std::future<Proof> ahead;
  for (std::size_t index = 0; index < order.shapes.size(); ++index) {
    if (on_shape) on_shape(index);
    const bool begun = ahead.valid();
    if (!begun && in_pairs && index + 1 < order.shapes.size())
      ahead = std::async(std::launch::async, prove, index + 1);
    Proof proof = begun ? ahead.get() : prove(index);
    if (!answer.proofs.empty()) proof.sent.clear();
    if (answer.proofs.emplace_back(std::move(proof)).status != Proof::Status::done) break;
  }
  return answer;
}

void prove_all(const ScheduleExtent& extent, const Prover& prover, const ProofScope& scope,
               ProofReport& report, const std::function<void(int world)>& progress) {
  ProofChecker checker(extent, prover, scope, report);
  extent.own_shapes ? checker.prove_file() : checker.prove_code(progress);
  checker.note_passing_worlds();
}

Property property_of(Obligation obligation) {
  switch (obligation) {
    case Obligation::bounds:
    case Obligation::races: return Property::memory;
    case Obligation::matching: return Property::protocol;
    case Obligation::progress: return Property::termination;
    case Obligation::provenance: return Property::result;
    case Obligation::identity: return Property::replica_identity;
    case Obligation::traffic: return Property::traffic;
  }
  throw std::invalid_argument("unknown obligation");
}

std::vector<Symptom> symptoms_of(const ProofAnswer& answer, std::size_t index) {
  if (answer.stop) {
    Symptom symptom = symptom_of(*answer.stop);
    std::string detail = answer.stop->detail;
    if (const std::size_t of = detail.find("of SIG"); of != std::string::npos)
      detail = "died " + detail.substr(of);
    symptom.message = "the function that builds the schedule " +
                      (answer.stop->kind == Stop::Kind::hang ? "never returned" : detail);
    return {symptom};
  }
  std::vector<Symptom> symptoms;
  for (const Flaw& flaw : answer.proofs.at(index).flaws) {
    symptoms.push_back({.cause = flaw.cause,
                        .message = flaw.message,
                        .severity = flaw.warning ? Severity::warning : Severity::violation,
                        .notes = flaw.notes});
  }
  return symptoms;
}

Shape shape_of(const Case& tried) {
  const Call& call = tried.calls.at(0);
  return {call.collective, tried.ranks, call.count, call.root, call.in_place};
}

}  // namespace lockstep
