#pragma once

#include <map>

#include "collectives/support/json_field.hpp"
#include "collectives/tests/scratch_folder.hpp"

// Runs real third-party programs, such as Prometheus, for tests. Servers listen on loopback.
namespace lockstep {

/// A child process, which is killed when this object is destroyed. Its output goes to a file.
class Tool {
 public:
  explicit Tool(std::vector<std::string> command, const std::string& input = "/dev/null");
  Tool(const Tool&) = delete;
  Tool& operator=(const Tool&) = delete;
  ~Tool();

  /// Waits for the process to end. Returns its exit code, or minus the signal that killed it.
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

/// Returns "127.0.0.1:PORT" for a port on which nothing listens.
std::string free_address();
/// Returns the body of the reply, which is empty if there was no reply.
std::string http_get(const std::string& url);

/// A running Prometheus Pushgateway.
class Gateway {
 public:
  /// `web_config` is the path of the server's settings for TLS and passwords.
  explicit Gateway(const std::string& web_config = "");

  const std::string address = free_address();
  const std::string url = "http://" + address;
  Tool process;
};

/// A running Prometheus server.
class Prometheus {
 public:
  using Labels = std::map<std::string, std::string>;
  using Series = std::vector<std::pair<Labels, double>>;

  /// Scrapes `address`, if given. `history` is an OpenMetrics file to back-fill from.
  explicit Prometheus(const std::string& address, const std::string& history = "");

  /// Throws if the query is refused. `time` is in Unix seconds or RFC 3339, or empty for now.
  Series query(const std::string& promql, const std::string& time = "") const;
  /// Repeats the query until it returns at least one series.
  Series await(const std::string& promql) const;

 private:
  ScratchFolder folder_;
  const std::string address_ = free_address();
  std::optional<Tool> process_;
};

}  // namespace lockstep
