#pragma once

#include <functional>

#include "harness/results/results_file.hpp"
#include "properties/scripts/script_judge.hpp"

namespace lockstep {

/// What `train` found out about a user's script.
struct ScriptResult {
  std::string script{};
  int ranks = 0;
  std::string torch{};  ///< PyTorch's version.
  std::string device{};
  std::uint64_t parameters = 0;
  double gradient_scale = 1;
  script::Verdict verdict{};
  double seconds = 0;

  Status status() const;
  /// Whether --allow-skips accepts its shortfall. The script must have run, and have trained.
  bool is_excusable() const;
  ExitCode exit_code(bool allow_skips) const;
  /// Says why the script cannot pass although nothing is wrong with it, or nothing if it can.
  std::string shortfall() const;
};

/// Fills in a results file of the kind "train". Each finding also gets the text that it was shown
/// as.
void add_to(Json& document, const ScriptResult& result,
            const std::function<std::string(const script::Mistake&)>& text_of);

}  // namespace lockstep
