#pragma once

#include "properties/oracle/error_sums.hpp"
#include "properties/oracle/inputs.hpp"
#include "properties/oracle/mismatch.hpp"
#include "properties/oracle/oracle.hpp"

namespace lockstep {

/// Checks one rank's output from one execution of a call.
class OutputCheck {
 public:
  OutputCheck(const Call& call, std::size_t repetition, const Membership& member,
              const AllowedError& allowed_error = {});

  const Inputs& inputs() const { return inputs_; }
  /// The index in the inputs that an element of the output comes from.
  std::size_t source_index(std::size_t element) const { return source(element).index; }
  Expectation expectation(std::size_t element) const;

  struct Result {
    std::uint64_t digest = 0;  ///< A hash of the output, in which all NaNs count as the same.
    Mismatch wrong{};
    Mismatch tolerated{};
    bool bounded = false;  ///< Whether any element's bound was tight enough for it to fail.
    ErrorSums errors{};    ///< Only of a compressed call.
  };
  Result check(ConstBytes output, Memory& memory = host_memory()) const;

 private:
  int root() const { return call_.root % member_.size; }
  ElementSource source(std::size_t element) const;
  void check_run(ConstBytes output, std::size_t first, std::size_t count, Memory& memory,
                 Result& result) const;

  Call call_;
  Membership member_;
  Inputs inputs_;
  AllowedError allowed_error_;
  // These three are only for a compressed call.
  std::optional<LossyBound> lossy_bound_;
  std::vector<double> values_;                 ///< All columns of the inputs, as numbers.
  std::vector<Neighbourhood> neighbourhoods_;  ///< One for each column of the inputs.
};

}  // namespace lockstep
