#pragma once

#include "harness/import/import.hpp"
#include "harness/import/log_lines.hpp"

namespace lockstep {

/// The columns of a table that has a row for each size, as its header gives them.
struct TableShape {
  enum class Column { whole_number, figure, word };
  /// Sizes double from row to row, unless the user has chosen others.
  enum class Sizes { doubling, maybe_chosen, chosen };

  std::vector<Column> columns{};
  /// Whether the header goes on with unknown words, which may be more columns or another message.
  bool may_have_more_columns = false;
  std::size_t size_column = 0;
  std::size_t time_column = 0;  ///< The times are in microseconds.
  /// Columns whose figures never fall from one to the next, such as minimum, mean and maximum.
  std::vector<std::size_t> ascending{};
  Sizes sizes = Sizes::doubling;
  bool repeats_sizes = false;  ///< Whether a size may have several rows.
};

struct TableRow {
  int line = 0;
  std::uint64_t size = 0;
  std::vector<std::string_view> fields{};  ///< They point into the line.
  /// It is empty if the row is damaged. Such a row may still show that results were wrong.
  std::optional<double> seconds{};
  double rounding = 0;
};

/// Picks out the rows of an OSU or IMB table from the lines that follow its header. Such a table
/// has no last line, and libraries' messages may come between its rows. So a line counts as a row
/// only if it continues the table, and after a message it must be just what the benchmark would
/// have printed next. Every other line that looks like a row gets a warning.
class SizeTable {
 public:
  /// The header's own text begins at `start`, after any prefix. `log` must outlive the table.
  SizeTable(LogContext& log, const LogLine& header, std::size_t start, TableShape shape);

  std::optional<TableRow> take(const LogLine& line);
  /// Records that the benchmark has said that it skips a size.
  void skip_row(const LogLine& line);
  /// Gives the warning that is still due. Returns false if the log stops in the middle of a row.
  bool finish();

 private:
  using Fields = std::vector<std::string_view>;

  /// How a line is printed, apart from what it says.
  struct Look {
    std::size_t width = 0;
    bool padded = false;  ///< Whether any two fields have more than one space between them.
    std::size_t decimals = 0;
  };

  /// Lines that are left out for one reason, and share a warning.
  struct LeftOut {
    std::string reason{};
    int first = 0;
    int last = 0;
    std::size_t lines = 0;
  };

  /// What has come since the last row.
  struct Gap {
    bool has_text = false;
    /// A message may have several lines, so only the first and the latest must look like one.
    bool starts_with_message = true;
    bool ends_with_message = true;
    bool ends_with_heading = false;

    bool ends_table() const {
      return !starts_with_message || !ends_with_message || ends_with_heading;
    }
  };

  bool is_from_writer(const LogLine& line) const;
  Fields without_prefix(std::string_view text) const;
  /// Reads fields of the right number and kinds, whether or not they belong to this table.
  std::optional<TableRow> read_row(const Fields& fields, const LogLine& line) const;
  std::optional<TableRow> take_unreadable(const LogLine& line, const Fields& words);
  void take_text(const LogLine& line, const Fields& words);
  Look look_of(const TableRow& row) const;
  bool is_spaced_alike(const Look& look) const;
  bool is_ascending(const TableRow& row) const;
  /// How often the last size must double to give this one, or nothing if it never does.
  std::optional<int> doublings_to(std::uint64_t size) const;
  bool continues(const TableRow& row) const;
  void accept(const TableRow& row);
  void leave_out(int line, const std::string& reason);
  void warn_of_left_out();

  LogContext& log_;
  TableShape shape_;
  std::string writer_;
  std::string prefix_;
  int last_line_;  ///< The line of the last row, or of the header.
  Look look_;      ///< The look of that line.
  std::optional<std::uint64_t> last_size_;
  std::size_t rows_with_data_ = 0;  ///< The rows whose size is not 0.
  std::optional<double> fastest_;   ///< The shortest time among those rows.
  int lost_ = 0;                    ///< The rows since the last that were damaged or skipped.
  Gap gap_;
  bool ended_ = false;
  bool cut_off_ = false;
  LeftOut left_out_;
};

/// Adds a row that has a time to the sweep. `chunks` of the row's size make the larger buffer.
Measurement& add_row(Sweep& sweep, const TableRow& row, int chunks);

/// Returns the index of the first column whose name starts with `name`.
std::optional<std::size_t> column_starting(const std::vector<std::string>& columns,
                                           std::string_view name);

/// What a warning says of a benchmark that is skipped.
inline constexpr const char* unknown_benchmark =
    "is not one of the collectives that Lockstep imports, and is left out";

}  // namespace lockstep
