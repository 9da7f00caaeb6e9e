#include "harness/cli/outputs.hpp"

#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "harness/report/junit.hpp"
#include "harness/report/results_file.hpp"

namespace lockstep {

void Outputs::require_writable() const {
  if (!json.empty() && json == junit) throw UsageError("--json and --junit name the same file");
  for (const std::string& path : {json, junit}) {
    if (!path.empty() && path != "-") lockstep::require_writable(path);
  }
}

void Outputs::write(const std::string& kind, const std::vector<TargetResult>& results,
                    std::uint64_t seed, const LaunchOptions& launch) const {
  if (!json.empty()) {
    std::string library;
    for (const TargetResult& result : results) library = std::max(library, result.library);
    Json document = new_results(kind, seed, launch.mca, library);
    document["targets"] = Json::array();
    for (const TargetResult& result : results)
      document["targets"].push_back(to_json(result, strict));
    write_json(json, document);
  }
  if (!junit.empty()) write_output(junit, format_junit(results, strict));
}

}  // namespace lockstep
