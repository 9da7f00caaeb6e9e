#include "harness/output/text/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep {
namespace {

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return ::isatty(::fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::vector<std::size_t> column_widths(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  return widths;
}

}  // namespace

Console::Console(bool stdout_is_taken)
    : out_(stdout_is_taken ? stderr : stdout),
      live_(is_terminal(stderr)),
      colours_(is_terminal(out_) && std::getenv("NO_COLOR") == nullptr) {}

void Console::clear() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

void Console::print(const std::string& text) {
  clear();
  std::string clean = printable(text);
  static const std::map<std::string, int> colours{
      {"FAIL", 31}, {"PASS", 32}, {"WARN", 33}, {"SKIP", 33}, {"KNOWN", 36}};
  const auto colour = colours.find(clean.substr(0, clean.find(' ')));
  if (colours_ && colour != colours.end()) {
    clean.replace(0, colour->first.size(),
                  fmt::format("\033[1;{}m{}\033[0m", colour->second, colour->first));
  }
  std::fputs((clean + "\n").c_str(), out_);
  std::fflush(out_);
}

void Console::announce(const std::string& text) {
  clear();
  std::fputs((printable(text) + "\n").c_str(), stderr);
}

bool Console::wants_progress() const { return since_progress_.seconds() > (live_ ? 0.1 : 5); }

void Console::progress(const std::string& line) {
  since_progress_ = {};
  const std::string text = live_ ? "\r\033[K" + printable(line.substr(0, terminal_columns() - 1))
                                 : printable(line) + "\n";
  std::fputs(text.c_str(), stderr);
  drawn_ = live_;
}

std::string format_number_table(Table rows) {
  const std::vector<std::size_t> widths = column_widths(rows);
  for (auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i].insert(0, widths[i] - row[i].size() + (i == 0 ? 2 : 0), ' ');
  }
  return format_table(rows);
}

std::string format_table(const Table& rows) {
  const std::vector<std::size_t> widths = column_widths(rows);
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return joined(lines, "\n");
}

}  // namespace lockstep
