#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <unordered_map>

#include "simulator/memory/operations.hpp"

// Vector clocks that stay small on a machine with thousands of warps. One entry can stand for a
// whole block or stream, and the long lists that many views have in common are shared and never
// copied.
namespace lockstep::sim {

template <class Derived>
using Counted = boost::intrusive_ref_counter<Derived, boost::thread_unsafe_counter>;

/// Says that all that its subject did up to some time is known. For a stream, the time is the last
/// operation that has finished.
struct Entry {
  std::uint64_t subject = 0;
  std::uint32_t time = 0;

  static Entry of_stream(StreamId stream, OperationId operation);
  static Entry of_block(const Stamp& stamp);
  /// `stamp` must name the first thread of the agent.
  static Entry of_agent(const Stamp& stamp);

  bool operator==(const Entry&) const = default;
};

/// The entries of which any one covers an access.
struct Cover {
  Entry stream, block, agent;
};

/// A series of shared lists in which each includes all before it, so a view keeps only the latest.
struct Series {
  enum class Kind : std::uint8_t { none, stream, fences, meetings };

  Kind kind = Kind::none;
  int owner = 0;  ///< The stream, or the GPU.
  std::uint64_t number = 0;
};

/// A set of accesses. It is an immutable value that is cheap to copy.
class View {
 public:
  explicit operator bool() const { return node_ != nullptr; }
  bool is(const View& other) const { return node_ == other.node_; }
  bool covers(const Cover& cover) const;
  /// The number of entries that a join has to go through.
  std::size_t size() const { return node_ ? node_->entries.size() : 0; }

  void join(const View& other);
  void add(Entry entry);
  /// In a long view, drops the entries for work that it knows to have finished.
  void trim(const Operations& operations);
  /// Whether it has gathered enough parts that it should be put through a `ViewSum`.
  bool is_bulky() const;

 private:
  friend class ViewSum;
  friend class FenceLog;

  /// A list that many views share. A view sees only the additions that were made up to some step.
  struct Ledger : Counted<Ledger> {
    struct Addition {
      std::uint32_t step;
      std::uint32_t time;
    };

    explicit Ledger(Series series);

    std::uint64_t series_key;  ///< It is unique for a ledger that is in no series.
    std::uint64_t number;
    std::vector<Entry> entries;
    std::unordered_map<std::uint64_t, boost::container::small_vector<Addition, 2>> additions;
    std::uint32_t steps = 0;
  };

  struct Base {
    boost::intrusive_ptr<Ledger> ledger;
    std::uint32_t step = 0;

    bool covers(const Cover& cover) const;
    bool operator==(const Base&) const = default;
  };

  using Bases = boost::container::small_vector<Base, 2>;
  using Entries = boost::container::small_vector<Entry, 4>;

  struct Node : Counted<Node> {
    Bases bases;      ///< In the order of their ledgers' series.
    Entries entries;  ///< In the order of their subjects.
  };

  static View of(Bases bases, Entries entries = {});

  boost::intrusive_ptr<const Node> node_;
};

/// Joins many views into one that has a single shared list, without what others in it imply.
class ViewSum {
 public:
  void add(const View& view);
  View total(const Operations& operations, Series series = {});

 private:
  View bases_;
  View last_;
  std::vector<Entry> entries_;
  std::size_t sorted_ = 0;
};

/// Each `fence.sc` learns all that every earlier one knew. With this log they share one list of
/// that.
class FenceLog {
 public:
  explicit FenceLog(int gpu = 0)
      : ledger_(new View::Ledger({Series::Kind::fences, gpu})), gpu_(gpu) {}

  /// Returns a view of all that this log has been given so far.
  View append(const View& view);
  /// Starts a shorter log from the last view that it returned, or one that includes that.
  void shorten(View& latest, const Operations& operations);

 private:
  boost::intrusive_ptr<View::Ledger> ledger_;
  int gpu_;
};

}  // namespace lockstep::sim
