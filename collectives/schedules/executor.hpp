#pragma once

#include <memory>

#include "collectives/core/communicator.hpp"
#include "collectives/core/growing_buffer.hpp"
#include "collectives/core/transport.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep {

Capabilities schedule_capabilities(const Algorithm& algorithm, bool splits);

/// Runs an algorithm's schedules over a transport.
class Executor final : public Communicator {
 public:
  Executor(Algorithm algorithm, std::unique_ptr<Transport> transport, bool splits = false,
           Memory& memory = host_memory());

  const Capabilities& capabilities() const override { return capabilities_; }
  Memory& memory() override { return memory_; }
  std::unique_ptr<Communicator> split(int colour, int key) override;

 private:
  Completion execute(const Operation& operation) override;
  Completion run_schedule(const Operation& operation);
  void run_step(const Step& step, const Operation& operation, Traffic& sent);
  ConstBytes source(const Range& range, const Operation& operation) const;
  Bytes destination(const Range& range, const Operation& operation) const;

  Algorithm algorithm_;
  std::unique_ptr<Transport> transport_;
  Capabilities capabilities_;
  std::optional<Shape> shape_;  ///< The shape that `schedule_` was built for.
  Schedule schedule_;
  Memory& memory_;
  GrowingBuffer scratch_memory_;
  Bytes scratch_;  ///< The part of it that the present schedule has asked for.
  GrowingBuffer scaled_input_;
  /// The transfers of the current exchange. They are members so that a step allocates nothing.
  std::vector<Send> sends_;
  std::vector<Receive> receives_;
};

}  // namespace lockstep
