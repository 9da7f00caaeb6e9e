#pragma once

#include <fstream>

#include <nlohmann/json_fwd.hpp>

#include "properties/scripts/record.hpp"

namespace lockstep::script {

/// Follows the files that one process writes through lockstep_torch/script/record.py.
class RecordReader {
 public:
  /// `path` is that of the files, without their extensions.
  explicit RecordReader(std::string path) : path_(std::move(path)) {}

  /// Adds what has been written since the last call to the record, and returns whether there was
  /// anything. Throws UsageError if the process refuses the script.
  bool read_into(Record& record);
  /// Whether the process is gone.
  bool has_ended() const { return has_ended_; }
  /// From now on the end of the process is no failure, since it has been asked for.
  void expect_end() { is_end_expected_ = true; }
  const std::string& path() const { return path_; }

 private:
  void add_event(const nlohmann::json& event, Record& record);
  void add_to_step(const std::string& kind, const nlohmann::json& event, Record& record);
  Gradient read_gradient(const nlohmann::json& offsets, const Record& record);

  std::string path_;
  std::streamoff read_bytes_ = 0;
  bool has_ended_ = false;
  bool is_end_expected_ = false;
};

}  // namespace lockstep::script
