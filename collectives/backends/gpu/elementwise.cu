#include <lockstep/detail/arithmetic.hpp>

#include "collectives/backends/gpu/launch_each.hpp"

namespace lockstep::gpu {

template <class T>
struct ReduceItem {
  Reduction job;

  LOCKSTEP_ON_GPU void operator()(std::size_t i) const {
    auto value = widen(reinterpret_cast<const T*>(job.left)[i]);
    if (job.right != nullptr)
      value = combine(job.op, value, widen(reinterpret_cast<const T*>(job.right)[i]));
    reinterpret_cast<T*>(job.to)[i] = narrow<T>(divided(value, job.divisor));
  }
};

struct ChangeItem {
  std::byte* flags;
  const std::byte* data;
  std::size_t period;

  LOCKSTEP_ON_GPU void operator()(std::size_t i) const {
    if (i < period ? i == 0 : data[i] != data[i - period]) flags[i / period] = std::byte{1};
  }
};

void load_elementwise_kernels() {
  for (std::size_t row = 0; row < count_types(); ++row)
    visit_type(static_cast<DType>(row), [](auto zero) { load_each(ReduceItem<decltype(zero)>{}); });
  load_each(ChangeItem{});
}

void launch_reduce(const Reduction& reduction, cudaStream_t stream) {
  visit_type(reduction.dtype, [&](auto zero) {
    launch_each(ReduceItem<decltype(zero)>{reduction}, reduction.count, stream);
  });
}

void launch_changes(std::byte* flags, const std::byte* data, std::size_t bytes, std::size_t period,
                    cudaStream_t stream) {
  launch_each(ChangeItem{flags, data, period}, bytes, stream);
}

}  // namespace lockstep::gpu
