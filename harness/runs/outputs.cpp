#include "harness/runs/outputs.hpp"

#include <unistd.h>

#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "harness/metrics/exposition.hpp"
#include "harness/output/junit.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

/// Whether the path is an ordinary file, which `lockstep export` could read later.
bool is_regular_output(const std::string& path) {
  std::error_code ignored;
  return !path.empty() && path != "-" && !path.starts_with("/dev/std") &&
         !std::filesystem::is_other(path, ignored);
}

std::string fallback_results_path(const std::string& kind) {
  return fmt::format("lockstep-out/{}-{}-{}.json", kind, std::time(nullptr), ::getpid());
}

/// Tries to save the results in the temporary folder, which may be on another disk, so that a long
/// run is not lost. Returns the text to append to the error message.
std::string save_elsewhere(const Json& document) {
  try {
    std::string folder = std::filesystem::temp_directory_path() / "lockstep-results-XXXXXX";
    if (::mkdtemp(folder.data()) == nullptr) return "";
    try {
      write_json(folder + "/results.json", document);
    } catch (const EnvironmentError&) {
      std::filesystem::remove(folder);
      return "";
    }
    return "; the results are in " + folder + "/results.json";
  } catch (const std::filesystem::filesystem_error&) {
    return "";
  }
}

}  // namespace

void try_output(int& code, const std::function<void()>& write) {
  try {
    write();
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lockstep: %s\n", printable(error.what()).c_str());
    if (code == exit_ok) code = exit_could_not_run;
  }
}

void refuse_to_overwrite(const std::vector<std::string>& read,
                         const std::vector<std::string>& written) {
  for (const std::string& output : written) {
    for (const std::string& input : read) {
      std::error_code ignored;
      if (is_regular_output(output) && std::filesystem::equivalent(input, output, ignored))
        throw UsageError(fmt::format("'{}' is to be read, so it cannot be written too", output));
    }
  }
}

void require_outputs(const std::vector<std::pair<const char*, std::string>>& outputs) {
  std::map<std::string, const char*> flags;
  for (const auto& [flag, path] : outputs) {
    if (path.empty()) continue;
    if (const auto [other, is_new] = flags.emplace(path, flag); !is_new)
      throw UsageError(fmt::format("{} and {} name the same file", other->second, flag));
    if (path != "-") require_writable(path);
  }
}

void Outputs::require_writable() const {
  require_outputs({{"--json", json}, {"--junit", junit}, {"--textfile", textfile}});
  if (gateway && !is_regular_output(json))
    lockstep::require_writable(fallback_results_path("results"));
}

Json Outputs::document_of(const std::string& kind, const std::vector<TargetResult>& results,
                          std::uint64_t seed, const LaunchOptions& launch) const {
  Json document = new_results(kind, seed, launch, results);
  document["targets"] = Json::array();
  for (const TargetResult& result : results) document["targets"].push_back(to_json(result, strict));
  return document;
}

int Outputs::publish(Json document, int code) const {
  const Revision labelled{.branch = labels.contains("branch") ? labels.at("branch") : ""};
  revision.or_else(labelled).or_else(Revision::of_ci()).add_to(document);
  document["labels"] = labels;
  // The label is stored, so that an export from another machine still names this one. An imported
  // log names its own machine.
  if (!labels.contains("runner") && document["kind"] != "import")
    document["labels"]["runner"] = default_runner();
  const auto write_results = [&](const std::string& path) {
    bool written = false;
    try_output(code, [&] {
      try {
        write_json(path, document);
        written = true;
      } catch (const EnvironmentError& error) {
        throw EnvironmentError(error.what() + save_elsewhere(document));
      }
    });
    return written;
  };
  const bool in_json = !json.empty() && write_results(json) && is_regular_output(json);
  if (textfile.empty() && !gateway) return code;

  const std::string kept = in_json ? json : fallback_results_path(document["kind"]);
  const bool is_on_disk = in_json || (gateway && write_results(kept));
  const auto groups = [&] {
    return newest_groups(metrics_of(JsonField::parse(
        document.dump(-1, ' ', false, Json::error_handler_t::replace), "results")));
  };
  if (!textfile.empty()) try_output(code, [&] { write_output(textfile, format_text(groups())); });
  if (!gateway) return code;
  try_output(code, [&] {
    try {
      gateway->push(groups(), push_timeout);
    } catch (const EnvironmentError& error) {
      if (!is_on_disk) throw;
      throw EnvironmentError(
          fmt::format("{}\nthe results are kept; to send them later: lockstep export {} --push {}",
                      error.what(), shell_word(kept), shell_word(gateway->name())));
    }
    std::error_code ignored;
    if (!in_json) std::filesystem::remove(kept, ignored);
  });
  return code;
}

int Outputs::publish(const std::string& kind, const std::vector<TargetResult>& results,
                     std::uint64_t seed, const LaunchOptions& launch) const {
  int code = publish(document_of(kind, results, seed, launch), exit_code(results, strict));
  if (!junit.empty()) try_output(code, [&] { write_output(junit, format_junit(results, strict)); });
  return code;
}

}  // namespace lockstep
