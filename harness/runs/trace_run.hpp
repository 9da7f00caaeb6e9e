#pragma once

#include "collectives/prover/proof.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

constexpr int default_traced_ranks = 4;
constexpr int max_traced_ranks = 32;
constexpr std::size_t max_traced_elements = 256;

/// The command line of `lockstep trace`.
struct TraceOptions {
  std::string target{};
  std::optional<int> ranks{};
  std::optional<std::size_t> count{};
  std::optional<Collective> collective{};
  int root = 0;
  bool out_of_place = false;
  std::optional<int> ranks_per_node{};
  LaunchOptions launch{};
  std::string svg{};
  std::string json{};
};

/// Prints every rank's buffer after each step of a schedule. Returns the exit code.
int run_trace(const TraceOptions& options);

}  // namespace lockstep
