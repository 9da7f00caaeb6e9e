#pragma once

#include <ctime>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lockstep {

/// The limit on the rows in one log.
constexpr std::size_t max_log_rows = 1'000'000;

/// What one process wrote on one line of a log, without colours, launcher tags or NCCL's own
/// messages, and with decimal points. Other prefixes, such as timestamps, are still there.
struct LogLine {
  std::string text{};
  int number = 0;
  std::string writer{};  ///< The process's mpirun tag, or empty if there is none.
  /// Whether other output broke in, so that the rest may come on a later line.
  bool interrupted = false;
  bool unfinished = false;  ///< Whether the log ends, or has a hole, in the middle of this line.
};

/// Splits a log into lines, and removes from them what is not the benchmark's own output.
class LogLineReader {
 public:
  /// Calls `take` for each line. A line of over 64 KiB cannot be part of a table, and is skipped.
  void read(std::string_view text, const std::function<void(const LogLine&)>& take);

  /// Records a host's name. NCCL's debug messages start with one, and may follow a row's last field
  /// with no space between, so knowing the names shows where the field ends.
  void learn_host(const std::string& name) { hosts_.insert(name.substr(0, name.find('.'))); }

 private:
  /// Cuts off a debug message of NCCL or RCCL, and marks the line as interrupted.
  void remove_nccl_message(LogLine& line) const;

  std::set<std::string, std::less<>> hosts_;
};

std::vector<std::string_view> words_of(std::string_view text);
/// These two return nothing unless the whole word is one finite number.
std::optional<double> finite_number_in(std::string_view word);
std::optional<std::uint64_t> whole_number_in(std::string_view word);
/// Whether the word is what printf writes for an infinity or a NaN.
bool is_non_finite(std::string_view word);
/// Returns a remark for a warning if a number's comma is why the words cannot be read, or "".
std::string comma_note(const std::vector<std::string_view>& words);
/// Returns the largest rounding error of a printed number: half a unit in its last place.
double rounding_of(std::string_view number);
/// Returns the first date and time in the text.
std::optional<std::time_t> time_in(const std::string& text);

}  // namespace lockstep
