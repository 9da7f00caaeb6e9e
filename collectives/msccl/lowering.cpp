#include "collectives/msccl/lowering.hpp"

#include <mutex>
#include <unordered_map>

#include "collectives/msccl/progress.hpp"
#include "collectives/msccl/prover.hpp"
#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep::msccl {
namespace {

/// The wiring and step order of a program. They are computed on first use, so that a program that
/// cannot run can still be loaded and given to the prover.
struct Plan {
  std::once_flag found;
  Wiring wiring;
  Order order;

  void find(const Program& program) {
    std::call_once(found, [&] {
      for (const Shape& shape : program.shapes()) {
        const Proof proof = prove(program, shape);
        if (proof.holds(Obligation::progress)) continue;
        throw UsageError("'" + program.path + "' cannot run: " +
                         (proof.flaws.empty() ? "it is too large" : proof.flaws[0].message));
      }
      wire(program, wiring);
      order = find_order(program, wiring);
    });
  }
};

/// Emits one rank's schedule. All ranks send and receive messages in one global order, so no two
/// ranks can wait for each other.
class Lowering {
 public:
  Lowering(const Program& program, const Wiring& wiring, Builder& b)
      : program_(program),
        wiring_(wiring),
        b_(b),
        shape_(b.in_place() ? program.shapes().back() : program.shapes().front()),
        chunk_elements_((b.shape().count + shape_.count - 1) / shape_.count),
        buffers_{b.scratch(shape_.in_place ? 0 : program.chunks * chunk_elements_),
                 b.scratch(program.chunks * chunk_elements_),
                 b.scratch(program.gpus[static_cast<std::size_t>(b.rank())].scratch_chunks *
                           chunk_elements_)} {}

  void emit(const Order& order) {
    for_each_share(b_.input(), [&](Range callers, Range ours) { b_.copy(ours, callers); });
    for (const std::uint32_t index : order.steps) {
      const Block& block = program_.block_of(index);
      const Instruction& step = program_.steps[index];
      const SourceLine line(program_.path.c_str(), step.line);
      if (block.gpu == b_.rank()) {
        emit_own(index, line);
      } else if (step.sends && block.send_peer == b_.rank()) {
        inbox_[index] = b_.scratch(step.source.count * chunk_elements_);
        b_.receive(block.gpu, inbox_[index], line);
      }
    }
    for_each_share(b_.output(), [&](Range callers, Range ours) { b_.copy(callers, ours); });
  }

 private:
  Range place(const Range& chunks) const {
    const Range resolved = resolve(chunks, shape_, b_.rank());
    return buffers_.at(static_cast<std::size_t>(resolved.buffer))
        .part(resolved.offset * chunk_elements_, resolved.count * chunk_elements_);
  }

  /// Calls `copy` with each rank's share of the caller's buffer and the matching range of our
  /// padded copy. Each share is padded separately.
  template <class Copy>
  void for_each_share(Range whole, Copy copy) const {
    const std::size_t count = b_.shape().count;
    for (std::size_t share = 0; share * count < whole.count; ++share) {
      copy(whole.part(share * count, count),
           place({whole.buffer, share * shape_.count, shape_.count}).part(0, count));
    }
  }

  void emit_own(std::uint32_t index, SourceLine line) {
    const Instruction& step = program_.steps[index];
    if (step.is_nop()) return;
    const Range value = step.receives ? inbox_.at(wiring_.sender[index]) : place(step.source);
    if (step.receives && step.reads_source) b_.reduce(value, value, place(step.source), line);
    if (step.reads_destination) {
      b_.reduce(place(step.destination), place(step.destination), value, line);
    } else if (step.writes) {
      b_.copy(place(step.destination), value, line);
    }
    if (step.sends) b_.send(program_.block_of(index).send_peer, value, line);
  }

  const Program& program_;
  const Wiring& wiring_;
  Builder& b_;
  Shape shape_;                 ///< The program's own shape, whose count is in chunks.
  std::size_t chunk_elements_;  ///< The number of elements in a chunk.
  std::array<Range, 3> buffers_;
  std::unordered_map<std::uint32_t, Range> inbox_;  ///< Received messages, by sending step.
};

}  // namespace

Algorithm lower(const std::shared_ptr<const Program>& program) {
  Algorithm algorithm{.name = program->path, .supports_world = [own = program->world()](int world) {
                        return world == own;
                      }};
  if (!program->collective) return algorithm;
  algorithm.exchanges_in_place = true;  // It works on copies of the caller's buffers.
  algorithm.emitter(*program->collective) = [program, plan = std::make_shared<Plan>()](Builder& b) {
    plan->find(*program);
    Lowering(*program, plan->wiring, b).emit(plan->order);
  };
  return algorithm;
}

}  // namespace lockstep::msccl
