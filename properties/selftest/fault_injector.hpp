#pragma once

#include <functional>

#include "collectives/core/communicator.hpp"
#include "collectives/schedules/algorithm.hpp"
#include "properties/selftest/planted.hpp"

namespace lockstep {

class FaultInjector;

/// A collective with one planted fault, implemented on top of a correct one.
struct InjectedFault {
  Planted planted;
  void (*run)(FaultInjector&);
  std::optional<Lossy> lossy{};  ///< What it declares, if it is a codec.
  /// If this is another collective, the target also has a correct all-reduce.
  Collective collective = Collective::all_reduce;
};

const std::vector<InjectedFault>& injected_faults();
/// These four lists together make up `injected_faults()`.
std::vector<InjectedFault> value_faults();
std::vector<InjectedFault> behaviour_faults();
std::vector<InjectedFault> codec_faults();
std::vector<InjectedFault> collective_faults();
/// Codecs with no fault, which must get no finding.
const std::vector<InjectedFault>& sound_codecs();

/// One rank of a collective with a planted fault. The fault's function is given this object, whose
/// helpers keep each fault to a few lines.
class FaultInjector final : public Communicator {
 public:
  FaultInjector(Communicator& correct, const InjectedFault& injected_fault);
  static Capabilities capabilities_of(const InjectedFault& injected_fault);
  const Capabilities& capabilities() const override { return capabilities_; }

  /// The current call. A fault may change it before it calls a helper.
  Operation call;
  /// The number of calls so far, including the current one.
  std::uint64_t calls = 0;
  /// A buffer in which a fault can keep data from one call to the next.
  std::vector<std::byte> retained;

  DType dtype() const { return call.type.dtype; }
  std::size_t element_size() const { return size_of(dtype()); }
  std::size_t ranks() const { return static_cast<std::size_t>(world()); }
  bool is(DType type, Op op) const { return dtype() == type && call.op == op; }
  bool is_last_rank() const { return rank() == world() - 1; }
  /// A writable view of the call's input, which a correct all-reduce would only read.
  Bytes input() const { return {const_cast<std::byte*>(call.input.data()), call.input.size()}; }

  /// Performs any operation correctly.
  void run_correct(const Operation& operation);
  /// Performs the whole of an all-reduce correctly.
  void reduce_all() { reduce_part(0, call.count); }
  /// Correctly reduces `count` elements, starting at element `first`.
  void reduce_part(std::size_t first, std::size_t count);
  /// Reduces a copy of the input that `change` has modified.
  void reduce_changed(const std::function<void(Bytes)>& change);
  /// Converts the input to the floating-point type `narrow`, reduces it, and converts it back.
  void reduce_as(DType narrow);
  /// Returns the input of every rank, indexed by rank.
  std::vector<std::vector<std::byte>> gather();
  /// Reduces the `inputs` of the ranks listed in `order` into the output, in that order.
  void combine(const std::vector<std::vector<std::byte>>& inputs, const std::vector<int>& order);
  /// Returns 0, 1, ..., world - 1.
  std::vector<int> rank_order() const;
  /// The status and traffic that the call will report.
  Completion completion;

 private:
  Completion execute(const Operation& operation) override;

  Communicator& correct_;
  /// This is a copy, because a rank that calls `exit` destroys the list while the others still run.
  void (*run_)(FaultInjector&);
  Collective faulty_collective_;
  Capabilities capabilities_;
};

const InjectedFault& find_injected_fault(std::string_view name);

}  // namespace lockstep
