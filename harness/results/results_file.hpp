#pragma once

#include <nlohmann/json_fwd.hpp>

#include "collectives/support/json_field.hpp"
#include "harness/results/results.hpp"
#include "harness/targets/launch_options.hpp"

// The one JSON format of all that Lockstep stores.
namespace lockstep {

using Json = nlohmann::ordered_json;

/// For files that include all of nlohmann/json.
template <class Value, class AnyJson = Json>
AnyJson or_null(const std::optional<Value>& value) {
  return value ? AnyJson(*value) : AnyJson();
}

std::string processor_name();

/// `format` and `kind`.
Json new_document(const std::string& kind);
/// Those, the seed and the environment.
Json new_results(const std::string& kind, std::uint64_t seed, const LaunchOptions& launch = {},
                 const std::vector<TargetResult>& targets = {});
/// Atomically. "-" is standard output.
void write_json(const std::string& path, const Json& document);
void write_output(const std::string& path, std::string_view contents);

/// Whether the text is meant as one of these files, of any version.
bool is_results_file(std::string_view text);
/// Throws UsageError unless the file is of this kind, in a format that this version reads.
JsonField read_document(const std::string& path, const std::string& kind);
/// The same, for any of several kinds.
void require_kind(const JsonField& document, const std::vector<std::string>& kinds);

Json to_json(const Symptom& symptom);
Json to_json(const TargetResult& result, bool strict);

}  // namespace lockstep
