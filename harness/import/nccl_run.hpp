#pragma once

#include "harness/import/import.hpp"

// One run of nccl-tests as it was printed, in text or in JSON, and what it means.
namespace lockstep {

struct Printed {
  double value = 0;
  double rounding = 0;
};

/// One placement's columns.
struct NcclFigures {
  bool in_place = false;
  Printed time{};   ///< In the run's unit.
  Printed algbw{};  ///< GB/s
  Printed busbw{};
  std::optional<double> wrong{};  ///< A count, or a deviation; empty for N/A.
  std::optional<double> p99{};
};

struct NcclRow {
  int line = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  std::string type{};
  std::string op{};  ///< Empty if none is shown.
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
  std::string program{};            ///< "all_reduce_perf"; empty if the log does not name it.
  bool program_is_certain = false;  ///< Or else it is from a command line nearby.
  std::vector<Device> devices{};
  int ranks_per_process = 1;
  std::optional<bool> validated{};
  std::optional<std::time_t> time{};

  std::optional<double> unit{};  ///< Of times, in seconds; empty if there was no header.
  bool has_op_column = false;
  bool shows_deviation = false;  ///< In place of a count of wrong elements.
  bool shows_cpu_time = false;
  std::vector<NcclRow> rows{};

  bool has_footer = false;
  bool footer_failed = false;
  std::optional<double> average_busbw{};
  std::string failure{};  ///< What the test said as it died.
};

/// Bytes in an element; 0 for a word that is no type of nccl-tests.
std::size_t size_of_logged_type(std::string_view type);

/// Adds a sweep for each type and operator.
void interpret(const NcclRun& run, LogContext& log);

}  // namespace lockstep
