#include "harness/import/mpi_names.hpp"

#include <map>

#include "collectives/support/text.hpp"
#include "collectives/types/collective.hpp"
#include "harness/import/log_lines.hpp"

namespace lockstep {

std::optional<MpiCollective> mpi_collective_named(std::string_view word) {
  static const std::map<std::string, MpiCollective> names{
      {"allreduce", {"all_reduce"}},
      {"reduce", {"reduce"}},
      {"reduce_scatter", {"reduce_scatter"}},
      {"reduce_scatter_block", {"reduce_scatter"}},
      {"broadcast", {"broadcast"}},
      {"bcast", {"broadcast"}},
      {"sendrecv", {"send_recv"}},
      {"allgather", {"all_gather"}},
      {"allgatherv", {"all_gather", true}},
      {"alltoall", {"all_to_all"}},
      {"alltoallv", {"all_to_all", true}},
      {"alltoallw", {"all_to_all", true}},
      {"gather", {"gather"}},
      {"gatherv", {"gather", true}},
      {"scatter", {"scatter"}},
      {"scatterv", {"scatter", true}}};
  std::string key = lower_case(word);
  std::erase(key, '-');
  const auto found = names.find(key);
  return found != names.end() ? std::optional(found->second) : std::nullopt;
}

std::string dtype_of_mpi(const std::string& datatype) {
  static const std::map<std::string, std::string> names{
      {"MPI_BYTE", "u8"},     {"MPI_CHAR", "i8"},    {"MPI_INT", "i32"},
      {"MPI_FLOAT", "f32"},   {"MPI_DOUBLE", "f64"}, {"MPIX_C_FLOAT16", "f16"},
      {"MPIX_C_BF16", "bf16"}};
  return names.contains(datatype) ? names.at(datatype) : datatype;
}

int chunks_in_larger_buffer(std::string_view collective, int ranks) {
  for (std::size_t i = 0; i < collective_table.size(); ++i) {
    if (collective == collective_table[i].name)
      return static_cast<int>(larger_buffer_chunks(static_cast<Collective>(i), ranks));
  }
  return 1;
}

}  // namespace lockstep
