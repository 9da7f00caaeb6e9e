#include "harness/import/nccl_command.hpp"

#include <re2/re2.h>

namespace lockstep {

OverRanks over_ranks_in(const std::vector<std::string>& arguments) {
  static const RE2 flag(R"((?:-a|--average)[= ]?([0-3]))", RE2::Latin1);
  OverRanks over_ranks = OverRanks::mean;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    int value = 0;
    if (RE2::FullMatch(arguments[i], flag, &value) ||
        (i > 0 && RE2::FullMatch(arguments[i - 1] + " " + arguments[i], flag, &value)))
      over_ranks = static_cast<OverRanks>(value);
  }
  return over_ranks;
}

void NcclCommand::take(const LogLine& line) {
  static const RE2 command(R"(\b([a-z_]+_perf)(?:_mpi)?(\s.*|$))", RE2::Latin1);
  std::string program;
  std::string rest;
  if (line.text.find("_perf") != std::string::npos &&
      RE2::PartialMatch(line.text, command, &program, &rest)) {
    // A message that only mentions the program leaves its arguments as they were.
    if (program != program_ || rest.find(" -") != std::string::npos || rest.ends_with('\\'))
      arguments_.clear();
    program_ = program;
  } else if (continues_) {
    rest = line.text;
  }
  const std::size_t end = rest.find_first_of("|;&>");
  continues_ = end == std::string::npos && rest.ends_with('\\');
  rest = rest.substr(0, end);
  std::erase_if(rest, [](char c) { return c == '\'' || c == '"' || c == '\\'; });
  for (const std::string_view word : words_of(rest)) arguments_.emplace_back(word);
}

}  // namespace lockstep
