#pragma once

#include <nlohmann/json_fwd.hpp>

#include "collectives/support/json_field.hpp"
#include "harness/results/results.hpp"
#include "harness/targets/launch_options.hpp"

// What all of Lockstep's JSON files have in common. Each names its `format` and its `kind`.
namespace lockstep {

using Json = nlohmann::ordered_json;

/// Converts an empty optional to JSON's null. The caller must include <nlohmann/json.hpp>.
/// `AnyJson` is a parameter so that this header needs only the forward declarations.
template <class Value, class AnyJson = Json>
AnyJson or_null(const std::optional<Value>& value) {
  return value ? AnyJson(*value) : AnyJson();
}

std::string processor_name();

/// Starts a document with just its `format` and `kind`.
Json new_document(const std::string& kind);
/// Starts a document of results, which also records the time, the seed and the environment.
Json new_results(const std::string& kind, std::uint64_t seed, const LaunchOptions& launch = {},
                 const std::vector<TargetResult>& targets = {});
/// These two replace the file atomically. The path "-" means standard output.
void write_json(const std::string& path, const Json& document);
void write_output(const std::string& path, std::string_view contents);

/// Guesses, without parsing it, whether the text is a Lockstep JSON file of any version.
bool is_results_file(std::string_view text);
/// Throws UsageError unless the file is of this kind, in a format that this version reads.
JsonField read_document(const std::string& path, const std::string& kind);
/// Throws UsageError unless the document is of one of these kinds, in a format that this version
/// reads.
void require_kind(const JsonField& document, const std::vector<std::string>& kinds);

Json to_json(const Symptom& symptom);

}  // namespace lockstep
