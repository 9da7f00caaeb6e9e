#pragma once

#include "harness/import/size_table.hpp"

namespace lockstep {

/// Reads the collective tables of the Intel MPI Benchmarks (IMB), and warns about the other
/// benchmarks, which it skips.
class ImbLogReader {
 public:
  /// `log` must outlive the reader.
  explicit ImbLogReader(LogContext& log) : log_(log) {}

  /// Returns whether the line starts a run, a benchmark or a table of IMB.
  bool take(const LogLine& line);
  /// Imports the run that has been read so far.
  void finish();

 private:
  /// What one start of the program says before its first benchmark. An excerpt lacks it.
  struct Preamble {
    int line = 0;
    /// Whether the size of Reduce_scatter is one rank's chunk, which depends on the version.
    std::optional<bool> size_is_chunk{};
    bool chosen_sizes = false;
    std::string datatype = "MPI_BYTE";
    std::string reduction_datatype = "MPI_FLOAT";
    std::optional<std::time_t> time{};
  };

  /// The lines above a table.
  struct Title {
    int line = 0;
    std::string name{};  ///< A name such as "Allreduce".
    std::optional<int> ranks{};
    std::size_t groups = 1;  ///< The groups of that many ranks that run at the same time.
  };

  struct Table {
    SizeTable rows;
    int line;
    std::optional<std::size_t> defects_column;
    std::optional<Sweep> sweep{};  ///< It is empty if the table is read only for its defects.
    int chunks = 1;
    std::size_t rows_for_each_size = 1;
    std::size_t rows_for_last_size = 0;
  };

  bool take_preamble(const LogLine& line);
  bool take_title(const LogLine& line);
  /// `start` is the position of the header's first word in the line.
  void start_table(const LogLine& line, std::size_t start);
  void start_sweep(Table& table, const Title& title);
  void take_row(const LogLine& line);
  /// Drops the last size of the table if some group's row for it is missing.
  void end_size(Table& table);
  void end_benchmark();

  LogContext& log_;
  Preamble preamble_;
  std::optional<Title> title_;
  std::optional<Table> table_;
  /// The benchmarks that have had their warning. Each has a table for every number of ranks.
  std::set<std::string> mentioned_;
};

}  // namespace lockstep
