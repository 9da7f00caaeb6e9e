#pragma once

#include <ctime>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lockstep {

constexpr std::size_t most_rows = 1'000'000;

/// What one process wrote on one line of a log, without colours, launcher tags or NCCL's own
/// messages. Other prefixes, such as timestamps, are still there.
struct LogLine {
  std::string text{};
  int number = 0;
  std::string writer{};      ///< By its mpirun tag; empty if there is none.
  bool interrupted = false;  ///< Other output broke in, so the rest may come on a later line.
  bool unfinished = false;   ///< The log ends within it.
};

class LogLines {
 public:
  /// Lines of over 64 KiB are no part of any table, and are left out.
  void read(std::string_view text, const std::function<void(const LogLine&)>& take);

  /// NCCL's messages start with a host's name, with nothing to part it from a row's last field.
  void learn_host(const std::string& name) { hosts_.insert(name.substr(0, name.find('.'))); }

 private:
  void cut_message(LogLine& line) const;

  std::set<std::string, std::less<>> hosts_;
};

std::vector<std::string_view> words_of(std::string_view text);
/// Of a word that is one finite number, and nothing else.
std::optional<double> number_in(std::string_view word);
std::optional<std::uint64_t> whole_in(std::string_view word);
/// Half a unit in the last place that the number shows.
double rounding_of(std::string_view number);
/// The first date and time in the text.
std::optional<std::time_t> time_in(const std::string& text);

}  // namespace lockstep
