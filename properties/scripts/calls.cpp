#include "properties/scripts/calls.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

namespace lockstep::script {
namespace {

using State = Record::State;

std::string texts_of(const Lines& lines) {
  std::string texts;
  for (const SourceLine& line : lines) texts += line.text + "\n";
  return texts;
}

/// One rank's calls in one group.
struct Sequence : std::vector<const CollectiveCall*> {
  void add(const CollectiveCall& call) {
    push_back(&call);
    ways.insert(texts_of(call.at));
    variables.insert(call.variables.begin(), call.variables.end());
  }

  std::set<std::string> ways{};  ///< The stacks from which it made them.
  std::set<std::string> variables{};
};

std::string describe_call(const CollectiveCall& call) {
  if (call.name == "barrier") return call.name;
  return fmt::format("{}{} of {} of {}{}{}", call.name, call.op.empty() ? "" : " " + call.op,
                     counted(call.elements, "element"), call.dtype,
                     call.gradient_of.empty() ? "" : " (the gradient of " + call.gradient_of + ")",
                     call.root < 0 ? "" : fmt::format(" with root {}", call.root));
}

std::string when(const CollectiveCall& call) {
  return call.steps_begun == 0 ? "before the first step"
                               : fmt::format("step {}", call.steps_begun - 1);
}

std::optional<std::size_t> step_of(const CollectiveCall& call) {
  return call.steps_begun == 0 ? std::nullopt : std::optional(call.steps_begun - 1);
}

/// Whether `a` has a variable that the other rank passes too, but not in its call `b`.
bool is_out_of_turn(const CollectiveCall& a, const CollectiveCall& b, const Sequence& of_b) {
  return std::ranges::any_of(a.variables, [&](const std::string& name) {
    return !contains(b.variables, name) && of_b.variables.contains(name);
  });
}

struct Difference {
  const char* what = nullptr;
  bool blocks = false;
  bool is_harmless = false;
};

/// Only reductions that the script makes itself are held to one line. A barrier or a broadcast is
/// often written once for the root and once for the others.
Difference compare_lines(const CollectiveCall& a, const CollectiveCall& b, const Sequence& of_a,
                         const Sequence& of_b) {
  if (a.op.empty() || !a.by_user || !b.by_user || a.at.empty() || b.at.empty() || a.at == b.at)
    return {};
  const char* const lines = "the ranks call it from different lines";
  if (!a.gradient_of.empty() && a.gradient_of == b.gradient_of) return {};
  if (a.at[0].text != b.at[0].text) return {lines};
  if (a.at[0] != b.at[0]) return {.what = lines, .is_harmless = true};
  const std::string way_a = texts_of(a.at);
  const std::string way_b = texts_of(b.at);
  // They share a helper function. Its callers may be two branches that do the same, unless one rank
  // also takes the other's way at another time.
  const bool is_crossed =
      way_a != way_b && (of_a.ways.contains(way_b) || of_b.ways.contains(way_a));
  return is_crossed ? Difference{lines} : Difference{};
}

Difference compare_calls(const CollectiveCall& a, const CollectiveCall& b, const Sequence& of_a,
                         const Sequence& of_b) {
  if (a.name != b.name) return {"the ranks call different collectives", true};
  if (a.root != b.root) return {"the ranks name different roots", true};
  const bool has_one_size = !a.op.empty() || a.name == "broadcast";
  if (has_one_size && (a.elements != b.elements || a.dtype != b.dtype))
    return {"the ranks pass tensors of different sizes or types", true};
  if (a.op != b.op) return {"the ranks name different operators"};
  if (!a.op.empty() && !a.gradient_of.empty() && !b.gradient_of.empty() &&
      a.gradient_of != b.gradient_of)
    return {"the ranks reduce the gradients in different orders"};
  if (!a.op.empty() && a.gradient_of.empty() && is_out_of_turn(a, b, of_b) &&
      is_out_of_turn(b, a, of_a))
    return {"the ranks reduce their variables in different orders"};
  return compare_lines(a, b, of_a, of_b);
}

Mistake describe_mismatch(const char* what, int rank_a, const CollectiveCall& a, int rank_b,
                          const CollectiveCall& b) {
  Mistake mistake{.symptom = {Cause::collectives_differ, fmt::format("{}: {}", when(a), what)},
                  .step = step_of(a),
                  .parameter = a.gradient_of,
                  .at = b.at};
  for (const auto& [rank, call] : {std::pair{rank_a, &a}, {rank_b, &b}}) {
    mistake.symptom.notes.push_back(fmt::format("rank {}: {}", rank, describe_call(*call)));
    if (!call->variables.empty() && call->gradient_of.empty())
      mistake.symptom.notes.back() += ", held in " + joined(call->variables);
    for (const SourceLine& line : call->at)
      mistake.symptom.notes.push_back("  from " + describe_line({line}));
  }
  return mistake;
}

using Group = std::pair<std::string, std::vector<int>>;

void pair_group(const std::vector<int>& members, std::map<int, Sequence>& calls, Pairing& pairing) {
  std::size_t common = SIZE_MAX;
  for (const int member : members) common = std::min(common, calls[member].size());
  for (const int member : members) {
    Pairing::Wait& wait = pairing.waits.at(static_cast<std::size_t>(member));
    if (calls[member].size() == common || wait.call != nullptr) continue;
    wait.call = calls[member][common];
    std::ranges::copy_if(members, std::back_inserter(wait.absent),
                         [&](int other) { return calls[other].size() == common; });
  }
  const Sequence& first = calls[members[0]];
  for (std::size_t i = 0; i < common; ++i, ++pairing.matched) {
    for (const int member : members) {
      const Sequence& other = calls[member];
      const Difference difference = compare_calls(*first[i], *other[i], first, other);
      if (difference.what == nullptr) continue;
      Mistake found = describe_mismatch(difference.what, members[0], *first[i], member, *other[i]);
      if (difference.is_harmless) {
        if (!pairing.warning) pairing.warning = std::move(found);
        continue;
      }
      if (!pairing.mismatch || found.step < pairing.mismatch->step) {
        pairing.mismatch = std::move(found);
        pairing.mismatch_blocks = difference.blocks;
      }
      return;
    }
  }
}

bool waits_for(const Ranks& ranks, const Pairing::Wait& wait, State state) {
  return std::ranges::any_of(
      wait.absent, [&](int rank) { return ranks[static_cast<std::size_t>(rank)].state == state; });
}

}  // namespace

Pairing pair_calls(const Ranks& ranks) {
  std::map<Group, std::map<int, Sequence>> groups;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const CollectiveCall& call : ranks[rank].calls) {
      if (!call.is_transfer() && call.members.size() > 1)
        groups[{call.group, call.members}][static_cast<int>(rank)].add(call);
    }
  }
  Pairing pairing;
  pairing.waits.resize(ranks.size());
  for (auto& [group, calls] : groups) pair_group(group.second, calls, pairing);
  return pairing;
}

Standstill classify_standstill(const Ranks& ranks, const Pairing& pairing) {
  if (pairing.mismatch_blocks) return Standstill::for_ever;
  bool some_wait = false;
  bool all_are_cut_off = true;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const Pairing::Wait& wait = pairing.waits[rank];
    if (waits_for(ranks, wait, State::finished)) return Standstill::for_ever;
    if (ranks[rank].state != State::running) continue;
    const bool is_cut_off = waits_for(ranks, wait, State::stopped);
    all_are_cut_off = all_are_cut_off && is_cut_off;
    some_wait = some_wait || (!is_cut_off && (wait.call != nullptr || ranks[rank].is_in_transfer));
  }
  if (all_are_cut_off) return Standstill::cut_off;
  return some_wait ? Standstill::may_end : Standstill::nobody_waits;
}

Check judge_collectives(const Pairing& pairing) {
  Check check{"collectives", Property::protocol};
  if (pairing.mismatch) return check.fail(*pairing.mismatch);
  if (pairing.warning) check.warn(*pairing.warning);
  if (pairing.matched == 0) return check.skip("the ranks made no call together");
  return check.hold(counted(pairing.matched, "call") + " alike on all ranks");
}

std::vector<std::string> describe_stacks(const Ranks& ranks, const Pairing& pairing) {
  std::vector<std::string> lines;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const Record& record = ranks[rank];
    const CollectiveCall* call = pairing.waits[rank].call;
    if (record.state == State::finished || record.state == State::stopped) {
      lines.push_back(fmt::format("rank {} {}", rank,
                                  record.state == State::finished ? "has reached the script's end"
                                                                  : "has done all its steps"));
      continue;
    }
    const Lines stack = record.stack.value_or(call != nullptr ? call->at : Lines());
    lines.push_back(fmt::format("rank {} {}{}", rank,
                                call != nullptr ? "waits in " + describe_call(*call) : "stands",
                                stack.empty() ? ", and does not say where" : ""));
    for (const SourceLine& line : stack) lines.push_back("  at " + describe_line({line}));
  }
  return lines;
}

Check judge_termination(const Ranks& ranks, const Pairing& pairing,
                        std::optional<double> stalled_seconds) {
  Check check{"termination", Property::termination};
  const auto hang = [&](const CollectiveCall* call, const std::string& message) {
    Mistake mistake{.symptom = {.cause = Cause::hang,
                                .message = (call != nullptr ? when(*call) + ": " : "") + message,
                                .notes = describe_stacks(ranks, pairing)}};
    if (call != nullptr) mistake = {mistake.symptom, step_of(*call), call->gradient_of, call->at};
    return check.fail(mistake);
  };
  const Standstill standstill = classify_standstill(ranks, pairing);
  if (pairing.mismatch_blocks) {
    if (stalled_seconds) return hang(nullptr, "the ranks hang in calls that do not match");
    return check.skip("the ranks' calls do not match");
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const Pairing::Wait& wait = pairing.waits[rank];
    // Gloo fails such a call once the other rank has gone, whereas NCCL waits for ever.
    if (waits_for(ranks, wait, State::finished)) {
      return hang(wait.call, fmt::format("rank {} calls {}, which {} will never call", rank,
                                         wait.call->name, rank_list(wait.absent)));
    }
  }
  if (stalled_seconds && standstill == Standstill::may_end) {
    const auto first = std::ranges::find_if(pairing.waits, [](auto& wait) { return wait.call; });
    const std::string time = fmt::format("for {:g} s (--timeout allows more)", *stalled_seconds);
    if (first == pairing.waits.end())
      return hang(nullptr, "a send or a receive has found no partner " + time);
    return hang(first->call,
                fmt::format("rank {} has waited for {} {}", first - pairing.waits.begin(),
                            rank_list(first->absent), time));
  }
  const auto has_failed = [](const Record& rank) { return rank.state == State::failed; };
  if (standstill != Standstill::cut_off || std::ranges::any_of(ranks, has_failed))
    return check.skip("the run did not finish");
  return check.hold("no rank was left waiting");
}

}  // namespace lockstep::script
