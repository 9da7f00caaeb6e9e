#pragma once

#include "collectives/kernels/kernel.hpp"
#include "collectives/schedules/schedule.hpp"

namespace lockstep::kernel {

/// One recorded operation of a block. Its operands are in `Recording::places`, starting at
/// `first_place`: first the `writes` destinations, and then the `reads` sources.
struct Action {
  enum class Kind { copy, reduce, sync, signal, wait };

  Kind kind;
  SourceLine source{};
  std::size_t first_place = 0;
  int writes = 0;
  int reads = 0;
  std::size_t count = 0;
  int peer = 0;
  int slot = 0;
  std::uint64_t epoch = 0;
  Order order = Order::strong;
};

struct Launch {
  Kernel::Body body;
  std::size_t count;
  bool registered = false;
};

/// A kernel policy that records each operation instead of performing it. Waits return at once, so
/// every block runs to its end.
class Recording final : public Block {
 public:
  Recording(int rank, int world, int block, int blocks, std::size_t capacity, std::size_t lanes);

  /// Runs the launch and replaces `actions` with what it did. Throws TooManySteps if `budget` runs
  /// out.
  void record(const Launch& launch, bool in_place, std::size_t& budget);

  std::vector<Action> actions;
  std::vector<Place> places;
  bool has_asked_if_registered = false;

 private:
  std::uint64_t next_round() override;
  void copy(Place to, Place from, std::size_t elements, SourceLine source) override;
  void fold(const Place* to, int copies, const Place* from, int operands, std::size_t elements,
            SourceLine source) override;
  void sync() override;
  void signal(int slot, std::uint64_t epoch, Order order, SourceLine source) override;
  void wait_at_least(int peer, int slot, std::uint64_t epoch, Order order,
                     SourceLine source) override;
  bool registered() override;
  void spend(int cost);

  bool registered_ = false;
  std::uint64_t round_ = 0;
  std::size_t* budget_ = nullptr;
};

}  // namespace lockstep::kernel
