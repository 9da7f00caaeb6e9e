#pragma once

#include "harness/import/import.hpp"

// One run of nccl-tests as it was printed, in text or in JSON, and its conversion to sweeps.
namespace lockstep {

/// A number from a log, with the largest error that rounding it for print may have caused.
struct PrintedNumber {
  double value = 0;
  double rounding = 0;
};

/// The out-of-place or the in-place half of a row.
struct NcclFigures {
  bool in_place = false;
  PrintedNumber time{};   ///< The time, in units of `NcclRun::unit`.
  PrintedNumber algbw{};  ///< Both bandwidths are in GB/s.
  PrintedNumber busbw{};
  /// The number of wrong elements, or in old versions the largest error. It is empty for N/A.
  std::optional<double> wrong{};
  std::optional<double> p99{};
  /// The bits that differed between repeats of the same call, where the test compares them.
  double differing_bits = 0;
};

struct NcclRow {
  int line = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  std::string type{};
  std::string op{};  ///< The operator, or empty if the row shows none.
  std::optional<int> root{};
  std::vector<NcclFigures> figures{};
};

struct NcclRun {
  struct Device {
    int rank = 0;
    int group = 0;
    std::string host{};
    std::string model{};
  };

  int line = 0;
  std::string program{};  ///< A name such as "all_reduce_perf", or empty if the log gives none.
  /// False if the name was only taken from a command line nearby.
  bool program_is_certain = false;
  std::vector<Device> devices{};
  int ranks_per_process = 1;
  std::optional<bool> validated{};
  OverRanks over_ranks = OverRanks::mean;
  std::optional<std::time_t> time{};

  /// The unit of times, in seconds, or empty if there was no header.
  std::optional<double> unit{};
  bool has_op_column = false;
  /// Whether rows show the largest error instead of a count of wrong elements.
  bool shows_deviation = false;
  bool shows_cpu_time = false;
  std::vector<NcclRow> rows{};

  bool has_footer = false;
  bool footer_failed = false;
  std::optional<double> average_busbw{};
  std::string failure{};  ///< The error message that the test printed if it aborted.
};

/// Returns the size of an element in bytes, or 0 if the word is not a type of nccl-tests.
std::size_t size_of_logged_type(std::string_view type);

/// Whether nccl-tests could have printed these figures in the next row of the run. It could if the
/// size is a whole number of counts, and the bandwidth follows from the size and the time.
bool figures_fit(const NcclRun& run, const NcclRow& row, const NcclFigures& figures);

/// Adds the run to the log's results, as one sweep for each type and operator.
void import_nccl_run(const NcclRun& run, LogContext& log);

}  // namespace lockstep
