#pragma once

#include <map>

#include "collectives/support/json_field.hpp"
#include "collectives/tests/scratch_folder.hpp"

// Other people's programs, run for real. Servers listen on loopback.
namespace lockstep {

/// A process that is killed when this ends. What it prints goes to a file.
class Tool {
 public:
  explicit Tool(std::vector<std::string> command, const std::string& input = "/dev/null");
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  ~Tool();

  /// Returns the exit code.
  int wait();
  void signal(int number) const;
  std::string output() const;

 private:
  ScratchFolder folder_;
  int pid_;
};

bool is_installed(const std::string& program);

#define LOCKSTEP_NEEDS_TOOL(NAME) \
  if (!is_installed(NAME)) GTEST_SKIP() << "not installed: " << (NAME)

/// "127.0.0.1:PORT", where nothing listens.
std::string free_address();
/// The body; empty if there is no answer.
std::string http_get(const std::string& url);

class Gateway {
 public:
  /// `web_config` is the path of the server's settings for TLS and passwords.
  explicit Gateway(const std::string& web_config = "");

  const std::string address = free_address();
  const std::string url = "http://" + address;
  Tool process;
};

class Prometheus {
 public:
  using Labels = std::map<std::string, std::string>;
  using Series = std::vector<std::pair<Labels, double>>;

  /// Scrapes `address`, if given. `history` is an OpenMetrics file to back-fill from.
  explicit Prometheus(const std::string& address, const std::string& history = "");

  /// Throws if the query is refused. `time` is in Unix seconds; empty for now.
  Series query(const std::string& promql, const std::string& time = "") const;
  /// Waits until the query has an answer.
  Series await(const std::string& promql) const;

 private:
  ScratchFolder folder_;
  const std::string address_ = free_address();
  std::optional<Tool> process_;
};

}  // namespace lockstep
