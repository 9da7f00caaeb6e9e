#pragma once

#include "harness/import/import.hpp"
#include "harness/import/log_lines.hpp"

namespace lockstep {

/// Reads the tables of the OSU collective benchmarks, and warns about other tables that it skips.
class OsuLogReader {
 public:
  /// `log` must outlive the reader.
  explicit OsuLogReader(LogContext& log) : log_(log) {}

  void take(const LogLine& line);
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
    std::vector<std::string> columns{};
    std::size_t time_column = 0;
    /// The number of words before the header's "#". Each row has as long a prefix.
    std::size_t prefix_words = 0;
    Sweep sweep{};
    int line = 0;
    /// The size printed in the previous row, or empty if that row was unreadable.
    std::optional<std::uint64_t> last_size{};
  };

  void end_banner();
  void end_table();
  /// `hash` is the position of the header's "#" in the line.
  void start_table(const LogLine& line, std::size_t hash);
  void take_row(const LogLine& line);

  LogContext& log_;
  std::optional<Banner> banner_;
  std::optional<Table> table_;
};

}  // namespace lockstep
