#include "collectives/msccl/program.hpp"

#include <fmt/core.h>

#include "collectives/types/collective.hpp"

namespace lockstep::msccl {

std::vector<Shape> Program::shapes() const {
  if (!collective) return {};
  const std::size_t count = chunks / larger_buffer_chunks(*collective, world());
  std::vector<Shape> all;
  if (out_of_place) all.push_back({*collective, world(), count, 0, false});
  if (in_place) all.push_back({*collective, world(), count, 0, true});
  return all;
}

std::string Program::name(std::uint32_t step) const {
  const Block& block = block_of(step);
  return fmt::format("{} (rank {}, block {}, step {})",
                     describe(SourceLine(path.c_str(), steps[step].line)), block.gpu, block.id,
                     step - block.first_step);
}

}  // namespace lockstep::msccl
