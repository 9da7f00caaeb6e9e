#pragma once

#include <functional>

#include "collectives/core/communicator.hpp"
#include "collectives/schedules/algorithm.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

class FaultInjector;

/// An all-reduce with one fault, written over a sound one.
struct InjectedFault {
  Planted planted;
  void (*all_reduce)(FaultInjector&);
};

const std::vector<InjectedFault>& injected_faults();
/// The parts of that list.
std::vector<InjectedFault> value_faults();
std::vector<InjectedFault> behaviour_faults();

/// One rank of a sabotaged all-reduce, with the tools that keep each fault to a few lines.
class FaultInjector final : public Communicator {
 public:
  FaultInjector(Communicator& sound, const InjectedFault& injected_fault);
  static Capabilities capabilities_of(const InjectedFault& injected_fault);
  const Capabilities& capabilities() const override { return capabilities_; }

  /// The present call, which a fault may change before it goes on.
  Operation call;
  /// The calls so far, this one included.
  std::uint64_t calls = 0;
  /// Kept from call to call.
  std::vector<std::byte> memory;

  DType dtype() const { return call.type.dtype; }
  std::size_t size() const { return size_of(dtype()); }
  std::size_t ranks() const { return static_cast<std::size_t>(world()); }
  bool is(DType type, Op op) const { return dtype() == type && call.op == op; }
  bool last() const { return rank() == world() - 1; }
  /// The call's input, writable against the rules.
  Bytes input() const { return {const_cast<std::byte*>(call.input.data()), call.input.size()}; }

  /// Does the call rightly.
  void reduce_all() { reduce_part(0, call.count); }
  void reduce_part(std::size_t first, std::size_t count);
  /// Does it on a changed copy of the input.
  void reduce_changed(const std::function<void(Bytes)>& change);
  /// Does it in another floating-point type.
  void reduce_as(DType narrow);
  /// Every rank's input.
  std::vector<std::vector<std::byte>> gather();
  /// Combines those, in this order of ranks.
  void combine(const std::vector<std::vector<std::byte>>& inputs, const std::vector<int>& order);
  /// 0, 1, ..., W-1
  std::vector<int> rank_order() const;
  /// What the call will report.
  Completion completion;

 private:
  Completion execute(const Operation& operation) override;
  void run_sound(const Operation& operation);

  Communicator& sound_;
  const InjectedFault& fault_;
  Capabilities capabilities_;
};

const InjectedFault& find_injected_fault(std::string_view name);

}  // namespace lockstep
