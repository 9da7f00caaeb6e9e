// Faults in all-to-all, reduce, gather, scatter and send-recv.

#include <algorithm>

#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

/// Returns the part of the buffer that belongs to that rank.
Bytes share_of(const FaultInjector& self, Bytes buffer, int rank) {
  const std::size_t bytes = self.call.count * self.element_size();
  return buffer.subspan(static_cast<std::size_t>(rank) * bytes, bytes);
}

/// Stores the shares in the order in which they would arrive round a ring that starts at `first`.
void rotate_shares(const FaultInjector& self, int first) {
  const Bytes output = self.call.output;
  std::rotate(output.data(), share_of(self, output, first).data(), output.data() + output.size());
}

void all_to_all_in_arrival_order(FaultInjector& self) {
  self.run_correct(self.call);
  rotate_shares(self, self.rank());
}

void all_to_all_forgets_own(FaultInjector& self) {
  const Bytes own = share_of(self, self.call.output, self.rank());
  const std::vector<std::byte> before(own.begin(), own.end());
  self.run_correct(self.call);
  std::ranges::copy(before, own.begin());
}

void reduce_skips_root(FaultInjector& self) {
  if (self.rank() != self.call.root || self.world() == 1) return self.run_correct(self.call);
  self.reduce_changed([](Bytes input) { std::ranges::fill(input, std::byte{0}); });
}

void reduce_writes_everywhere(FaultInjector& self) {
  if (!self.call.in_place) self.call.collective = Collective::all_reduce;
  self.run_correct(self.call);
}

void reduce_in_place_everywhere(FaultInjector& self) {
  if (self.call.in_place) self.call.collective = Collective::all_reduce;
  self.run_correct(self.call);
}

void gather_from_root_on(FaultInjector& self) {
  self.run_correct(self.call);
  if (self.rank() == self.call.root) rotate_shares(self, self.call.root);
}

void scatter_ignores_root(FaultInjector& self) {
  self.call.root = 0;
  self.run_correct(self.call);
}

void scatter_as_broadcast(FaultInjector& self) {
  if (!self.call.in_place) return self.run_correct(self.call);
  Operation whole = in_place_operation(Collective::broadcast, self.dtype(), self.input(),
                                       self.rank(), self.world());
  whole.root = self.call.root;
  self.run_correct(whole);
}

void send_recv_backwards(FaultInjector& self) {
  const auto inputs = self.gather();
  std::ranges::copy(inputs[static_cast<std::size_t>(wrapped(self.rank() + 1, self.world()))],
                    self.call.output.begin());
}

}  // namespace

std::vector<InjectedFault> collective_faults() {
  using enum Property;
  using enum Collective;
  const auto in = [](Collective collective, Planted planted, void (*run)(FaultInjector&)) {
    return InjectedFault{std::move(planted).in_world(3), run, {}, collective};
  };
  return {
      in(all_to_all,
         {"all-to-all-in-arrival-order", "stores its own share first", result, "misplaced-data"},
         all_to_all_in_arrival_order),
      in(all_to_all,
         {"all-to-all-forgets-own", "never copies the share that stays", result, "unwritten"},
         all_to_all_forgets_own),
      in(reduce, {"reduce-skips-root", "leaves out the root's own input", result, "missing-input"},
         reduce_skips_root),
      in(reduce,
         {"reduce-writes-everywhere", "gives every rank the result", memory, "wrote-unused-output"},
         reduce_writes_everywhere),
      in(reduce,
         {"reduce-in-place-everywhere", "in place, overwrites every rank's input", memory,
          "input-changed"},
         reduce_in_place_everywhere),
      in(gather, {"gather-from-root-on", "stores the root's share first", result, "misplaced-data"},
         gather_from_root_on),
      in(scatter, {"scatter-ignores-root", "always scatters from rank 0", result, "misplaced-data"},
         scatter_ignores_root),
      in(scatter,
         {"scatter-as-broadcast", "in place, sends every rank all the shares", memory,
          "input-changed"},
         scatter_as_broadcast),
      in(send_recv, {"send-recv-backwards", "sends to the rank before", result, "misplaced-data"},
         send_recv_backwards)};
}

}  // namespace lockstep
