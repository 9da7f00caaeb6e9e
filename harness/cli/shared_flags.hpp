#pragma once

#include "harness/cli/flags.hpp"
#include "harness/cli/values.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/import/import.hpp"
#include "harness/runs/outputs.hpp"

// Flags that several commands take. Each writes to its argument, which must outlive it.
namespace lockstep {

Flag json_flag(std::string& path);
Flag mpi_flag(std::string& flavour);
Flag seed_flag(std::uint64_t& seed);
Flag ranks_per_node_flag(std::optional<int>& ranks);
Flag timeout_flag(LaunchOptions& launch);
Flag verbose_flag(LaunchOptions& launch);
Flag allow_skips_flag(bool& allowed);
Flags launch_flags(LaunchOptions& launch);
Flags output_flags(Outputs& outputs);
Flags metrics_flags(Outputs& outputs);
Flags comparison_flags(ComparisonRules& rules);
Flags hint_flags(LogHints& hints);

}  // namespace lockstep
