#pragma once

#include "harness/cli/flags.hpp"
#include "harness/cli/values.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/import/import.hpp"
#include "harness/runs/outputs.hpp"

// Flags that several commands take. Each stores its value in its argument, which must outlive the
// flag.
namespace lockstep {

Flag json_flag(std::string& path);
Flag mpi_flag(std::string& flavour);
Flag python_flag(std::string& python);
Flag seed_flag(std::uint64_t& seed);
Flag ranks_per_node_flag(std::optional<int>& ranks);
Flag timeout_flag(LaunchOptions& launch);
Flag verbose_flag(LaunchOptions& launch);
Flag allow_skips_flag(bool& allowed);
Flags limit_flags(CallLimits& limits);
Flags lossy_flags(LaunchOptions& launch);
Flags launch_flags(LaunchOptions& launch);
Flags output_flags(Outputs& outputs);
Flags revision_flags(Revision& revision);
Flags metrics_flags(Outputs& outputs);
Flag min_effect_flag(ComparisonRules& rules);
Flag must_detect_flag(ComparisonRules& rules);
Flag markdown_flag(std::string& path);
Flags comparison_flags(ComparisonRules& rules);
Flags hint_flags(LogHints& hints);

/// A flag that takes a list of types, operators or collectives, or "all". `chosen` gets what may
/// run, and `named` gets what the run must judge in order to pass. "all" names nothing, because it
/// means whatever the target supports.
template <class Enum>
Flag enum_list(std::string name, std::string help, std::vector<Enum>& chosen,
               std::vector<Enum>& named, bool* is_given = nullptr) {
  return list(std::move(name), "LIST", std::move(help), [&chosen, &named, is_given](Text given) {
    chosen = parse_list<Enum>(given);
    named = given == "all" ? std::vector<Enum>() : chosen;
    if (is_given != nullptr) *is_given = true;
  });
}

}  // namespace lockstep
