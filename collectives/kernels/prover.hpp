#pragma once

#include "collectives/kernels/kernel.hpp"
#include "collectives/prover/provable.hpp"

namespace lockstep {

/// Proves a kernel by recording several back-to-back launches of it, under several stage sizes.
class KernelSource final : public Provable {
 public:
  explicit KernelSource(Kernel kernel) : kernel_(std::move(kernel)) {}

  ScheduleExtent extent() const override {
    return {.collectives = {Collective::all_reduce}, .is_kernel = true};
  }
  Proof prove(const Shape& shape, const ProofOptions& options) const override;

 private:
  Kernel kernel_;
};

}  // namespace lockstep
