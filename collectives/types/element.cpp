#include "collectives/types/element.hpp"

namespace lockstep {

const Spellings& spellings(DType) {
  static const Spellings known{
      "type",
      {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"},
      {{"int8", "i8"},
       {"uint8", "u8"},
       {"int16", "i16"},
       {"uint16", "u16"},
       {"int32", "i32"},
       {"uint32", "u32"},
       {"int64", "i64"},
       {"uint64", "u64"},
       {"half", "f16"},
       {"bfloat16", "bf16"},
       {"float", "f32"},
       {"double", "f64"},
       {"int", "i32"},
       {"float16", "f16"},
       {"float32", "f32"},
       {"float64", "f64"}}};
  return known;
}

const Spellings& spellings(Op) {
  static const Spellings known{"operator", {"sum", "prod", "min", "max", "avg"}};
  return known;
}

const Spellings& spellings(Collective) {
  static const Spellings known{"collective",
                               {"all_reduce", "reduce_scatter", "all_gather", "broadcast"},
                               {{"all-reduce", "all_reduce"},
                                {"allreduce", "all_reduce"},
                                {"reduce-scatter", "reduce_scatter"},
                                {"all-gather", "all_gather"},
                                {"allgather", "all_gather"}}};
  return known;
}

}  // namespace lockstep
