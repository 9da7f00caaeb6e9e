#include "simulator/memory/view.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

namespace lockstep::sim {
namespace {

// A subject is an operation, a block and an agent, from its high bits to its low ones. Operation 0
// stands for a stream, and agent 0 for a whole block. So in sorted order streams come first, and a
// block comes just before its agents.
constexpr int agent_bits = thread_bits + 1;

OperationId operation_of(const Entry& entry) {
  return static_cast<OperationId>(entry.subject >> 32);
}

bool has(std::span<const Entry> entries, const Entry& wanted) {
  const auto found = std::ranges::lower_bound(entries, wanted.subject, {}, &Entry::subject);
  return found != entries.end() && found->subject == wanted.subject && found->time >= wanted.time;
}

bool has(std::span<const Entry> entries, const Cover& cover) {
  return !entries.empty() &&
         (has(entries, cover.stream) || has(entries, cover.block) || has(entries, cover.agent));
}

/// Keeps the latest of each subject in a sorted list, but no agent that its block implies.
template <class List>
void drop_repeats(List& entries) {
  std::size_t kept = 0;
  Entry block;
  for (const Entry& entry : entries) {
    const bool is_agent = operation_of(entry) != 0 && entry.subject % (1 << agent_bits) != 0;
    if (is_agent && entry.subject >> agent_bits == block.subject >> agent_bits &&
        entry.time <= block.time) {
      continue;
    }
    if (kept > 0 && entries[kept - 1].subject == entry.subject) {
      entries[kept - 1].time = std::max(entries[kept - 1].time, entry.time);
    } else {
      entries[kept++] = entry;
    }
    if (!is_agent) block = entries[kept - 1];
  }
  entries.resize(kept);
}

void sort_entries(std::vector<Entry>& entries) {
  std::ranges::sort(entries, {}, &Entry::subject);
  drop_repeats(entries);
}

}  // namespace

Entry Entry::of_stream(StreamId stream, OperationId operation) {
  return {static_cast<std::uint32_t>(stream), operation};
}

Entry Entry::of_block(const Stamp& stamp) {
  return {std::uint64_t{stamp.operation} << 32 | stamp.block() << agent_bits, stamp.time};
}

Entry Entry::of_agent(const Stamp& stamp) {
  return {of_block(stamp).subject + stamp.thread % (1 << thread_bits) + 1, stamp.time};
}

View::Ledger::Ledger(Series series)
    : series_key(series.kind == Series::Kind::none ? reinterpret_cast<std::uintptr_t>(this)
                                                   : static_cast<std::uint64_t>(series.kind) << 60 |
                                                         static_cast<std::uint32_t>(series.owner)),
      number(series.number) {}

bool View::Base::covers(const Cover& cover) const {
  if (has(ledger->entries, cover)) return true;
  const auto was_added = [&](const Entry& wanted) {
    const auto found = ledger->additions.find(wanted.subject);
    if (found == ledger->additions.end()) return false;
    const auto first =
        std::ranges::lower_bound(found->second, wanted.time, {}, &Ledger::Addition::time);
    return first != found->second.end() && first->step <= step;
  };
  return step > 0 && (was_added(cover.stream) || was_added(cover.block) || was_added(cover.agent));
}

View View::of(Bases bases, Entries entries) {
  auto* const node = new Node;
  View view;
  view.node_ = node;
  node->bases = std::move(bases);
  node->entries = std::move(entries);
  return view;
}

bool View::covers(const Cover& cover) const {
  return node_ &&
         (has({node_->entries.data(), node_->entries.size()}, cover) ||
          std::ranges::any_of(node_->bases, [&](const Base& base) { return base.covers(cover); }));
}

void View::join(const View& other) {
  if (!other || is(other)) return;
  if (!node_) {
    *this = other;
    return;
  }
  const Node& mine = *node_;
  const Node& theirs = *other.node_;
  Bases bases = mine.bases;
  if (theirs.bases != bases) {
    bases.clear();
    const auto series_of = [](const Base& base) { return base.ledger->series_key; };
    const auto latest_first = [&](const Base& base) {
      return std::tuple(series_of(base), ~base.ledger->number, ~base.step);
    };
    std::ranges::merge(mine.bases, theirs.bases, std::back_inserter(bases), {}, latest_first,
                       latest_first);
    bases.erase(std::ranges::unique(bases, {}, series_of).begin(), bases.end());
  }
  Entries entries(mine.entries.size() + theirs.entries.size());
  std::ranges::merge(mine.entries, theirs.entries, entries.begin(), {}, &Entry::subject,
                     &Entry::subject);
  drop_repeats(entries);
  // Keeping a node that is equal lets later joins see at once that there is nothing to do.
  if (bases == theirs.bases && entries == theirs.entries) {
    *this = other;
  } else if (bases != mine.bases || entries != mine.entries) {
    *this = of(std::move(bases), std::move(entries));
  }
}

void View::add(Entry entry) {
  if (!node_) {
    *this = of({}, {entry});
    return;
  }
  if (has({node_->entries.data(), node_->entries.size()}, entry)) return;
  Entries entries;
  entries.reserve(node_->entries.size() + 1);
  std::ranges::merge(node_->entries, std::span(&entry, 1), std::back_inserter(entries), {},
                     &Entry::subject, &Entry::subject);
  drop_repeats(entries);
  *this = of(node_->bases, std::move(entries));
}

void View::trim(const Operations& operations) {
  if (!node_ || node_->entries.size() < 64) return;
  Entries entries;
  OperationId last = 0;
  bool has_finished = false;
  for (const Entry& entry : node_->entries) {
    const OperationId id = operation_of(entry);
    if (std::exchange(last, id) != id) {
      const Entry end = Entry::of_stream(operations[id].stream, id);
      has_finished = covers({end, end, end});
    }
    if (!has_finished) entries.push_back(entry);
  }
  if (entries.size() < node_->entries.size()) *this = of(node_->bases, std::move(entries));
}

bool View::is_bulky() const {
  return node_ && (node_->bases.size() > 24 || node_->entries.size() > 32);
}

void ViewSum::add(const View& view) {
  if (!view || view.is(last_)) return;
  last_ = view;
  bases_.join(View::of(view.node_->bases));
  entries_.insert(entries_.end(), view.node_->entries.begin(), view.node_->entries.end());
  if (entries_.size() > 2 * sorted_ + 4096) {
    sort_entries(entries_);
    sorted_ = entries_.size();
  }
}

View ViewSum::total(const Operations& operations, Series series) {
  if (!bases_) return {};
  const auto for_each_entry = [&](auto visit) {
    std::ranges::for_each(entries_, visit);
    for (const auto& [ledger, step] : bases_.node_->bases) {
      std::ranges::for_each(ledger->entries, visit);
      for (const auto& [subject, additions] : ledger->additions) {
        const auto after =
            std::ranges::upper_bound(additions, step, {}, &View::Ledger::Addition::step);
        if (after != additions.begin()) visit(Entry{subject, std::prev(after)->time});
      }
    }
  };
  const boost::intrusive_ptr ledger(new View::Ledger(series));
  std::vector<Entry>& kept = ledger->entries;
  for_each_entry([&](const Entry& entry) {
    if (operation_of(entry) == 0 && !operations.is_forgotten(entry.time)) kept.push_back(entry);
  });
  sort_entries(kept);
  const std::vector<Entry> streams = kept;
  for_each_entry([&](const Entry& entry) {
    const OperationId id = operation_of(entry);
    if (!operations.is_forgotten(id) &&
        !has(streams, Entry::of_stream(operations[id].stream, id))) {
      kept.push_back(entry);
    }
  });
  sort_entries(kept);
  kept.shrink_to_fit();
  return View::of({{ledger}});
}

void FenceLog::shorten(View& latest, const Operations& operations) {
  if (ledger_->steps == 0) return;
  ViewSum sum;
  sum.add(latest);
  latest = sum.total(operations, {Series::Kind::fences, gpu_, ledger_->number + 1});
  ledger_ = latest.node_->bases.front().ledger;
}

View FenceLog::append(const View& view) {
  const std::uint32_t step = ++ledger_->steps;
  for (const Entry& entry : view.node_->entries) {
    auto& additions = ledger_->additions[entry.subject];
    if (additions.empty() || additions.back().time < entry.time)
      additions.push_back({step, entry.time});
  }
  View all = View::of({{ledger_, step}});
  all.join(View::of(view.node_->bases));
  return all;
}

}  // namespace lockstep::sim
