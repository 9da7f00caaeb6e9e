#pragma once

#include "collectives/reduce/vector_reduce.hpp"

// The names under which kernels/host.cpp calls vector_reduce.hpp.
namespace lockstep {

using Fold = ReduceFunction;
inline Fold fold_for(DType dtype, Op op) { return reduce_function_for(dtype, op); }

}  // namespace lockstep
