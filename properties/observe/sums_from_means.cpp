#include "properties/observe/sums_from_means.hpp"

#include "collectives/reduce/reduce.hpp"
#include "properties/oracle/number_format.hpp"

namespace lockstep {

SumsFromMeans::SumsFromMeans(Communicator& target)
    : Communicator(target.rank(), target.world()),
      target_(target),
      capabilities_(target.capabilities()) {
  capabilities_.ops = {Op::sum};
}

Completion SumsFromMeans::execute(const Operation& operation) {
  Operation mean = operation;
  mean.op = Op::avg;
  Completion completion = target_.run(mean);
  const DType dtype = operation.type.dtype;
  std::vector<std::byte> factors(operation.output.size());
  const Bits factor = FloatFormat(dtype).truncated(world());
  for (std::size_t at = 0; at < factors.size(); at += size_of(dtype))
    store(&factors[at], size_of(dtype), factor);
  reduce(dtype, Op::prod, operation.output, operation.output, factors);
  return completion;
}

}  // namespace lockstep
