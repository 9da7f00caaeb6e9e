#pragma once

#include "harness/import/size_table.hpp"

namespace lockstep {

/// Reads the tables of the OSU collective benchmarks, and warns about other tables that it skips.
class OsuLogReader {
 public:
  /// `log` must outlive the reader.
  explicit OsuLogReader(LogContext& log) : log_(log) {}

  /// Returns whether the line is one that only OSU prints.
  bool take(const LogLine& line);
  /// Imports the table that has been read so far.
  void finish();

 private:
  struct Banner {
    int line = 0;
    std::string title{};  ///< Text such as "MPI Allreduce Latency Test".
    std::string datatype{};
    bool has_table = false;
    std::optional<std::time_t> time{};
  };

  struct Table {
    std::vector<std::string> columns;
    SizeTable rows;
    Sweep sweep;
    int line;
  };

  void end_table();
  /// `hash` is the position of the header's "#" in the line.
  void start_table(const LogLine& line, std::size_t hash);
  void take_row(const LogLine& line);
  void take_failure(const LogLine& line);

  LogContext& log_;
  std::optional<Banner> banner_;
  std::optional<Table> table_;
};

}  // namespace lockstep
