#pragma once

#include "harness/import/import.hpp"
#include "harness/import/log_lines.hpp"

namespace lockstep {

/// Reads the tables of the OSU collective benchmarks, and says which other tables it passes over.
class OsuLog {
 public:
  /// The context must outlive it.
  explicit OsuLog(LogContext& log) : log_(log) {}

  void take(const LogLine& line);
  void finish();

 private:
  struct Banner {
    int line = 0;
    std::string title{};  ///< "MPI Allreduce Latency Test"
    std::string datatype{};
    bool has_table = false;
    std::optional<std::time_t> time{};
  };

  struct Table {
    std::vector<std::string> columns{};
    std::size_t time_column = 0;
    std::size_t prefix_words = 0;  ///< Before the header's "#", and so before each row.
    Sweep sweep{};
    int line = 0;
    std::optional<std::uint64_t> last_size{};  ///< As printed; empty after a row with none.
  };

  void end_banner();
  void end_table();
  void start_table(const LogLine& line, std::size_t hash);
  void take_row(const LogLine& line);

  LogContext& log_;
  std::optional<Banner> banner_;
  std::optional<Table> table_;
};

}  // namespace lockstep
