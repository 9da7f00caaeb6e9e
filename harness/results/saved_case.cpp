#include "harness/results/saved_case.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <bit>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/schedules/algorithm.hpp"
#include "collectives/support/files.hpp"
#include "collectives/support/json_limit.hpp"
#include "harness/results/results_file.hpp"
#include "harness/results/shell_word.hpp"
#include "harness/targets/installation.hpp"
#include "properties/cases/case_file.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

const std::string mca_prefix = "OMPI_MCA_";

/// Returns the variables that a check ran with: first the inherited ones that are known to affect
/// the target's library, and then those given with --env.
std::vector<Setting> launch_variables(const Target& target, const LaunchOptions& launch) {
  std::vector<Setting> variables = inherited_settings();
  std::erase_if(variables, [&](const Setting& one) {
    const bool is_read = one.first.starts_with(mca_prefix) ? target.uses_mpi() : target.uses_gpu();
    return !(is_tuning(one.first) && is_read) &&
           !(one.first == "LD_PRELOAD" && !one.second.empty());
  });
  variables.insert(variables.end(), launch.environment.begin(), launch.environment.end());
  return variables;
}

/// Whether the file holds a case for the same target and settings as `document`. Only such a file
/// may be overwritten.
bool holds_case_of_same_target(const std::string& path, const Json& document) {
  const Json old = Json::parse(read_file(path, max_json_bytes), nullptr, false, true);
  const auto keys = {"target", "directory", "mpi", "mca", "env", "needs_env"};
  return old.is_object() && std::all_of(keys.begin(), keys.end(), [&](const char* key) {
           return old.value(key, Json()) == document.value(key, Json());
         });
}

/// Returns the first of STEM.json, STEM-2.json and so on that `document` may be written to.
std::string choose_case_path(const std::string& folder, const std::string& stem,
                             const Json& document, const std::set<std::string>& taken) {
  for (int number = 1;; ++number) {
    std::string path =
        fs::path(folder) / (number == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, number));
    std::error_code ignored;
    try {
      if (!taken.contains(path) &&
          (!fs::exists(path, ignored) || holds_case_of_same_target(path, document)))
        return path;
    } catch (const UsageError&) {
      continue;  // A file that cannot be read may be someone else's, so it is left alone.
    }
  }
}

}  // namespace

SavedCase SavedCase::of_check(const Target& target, const LaunchOptions& launch) {
  SavedCase saved{.target = target.spelling,
                  .mpi = target.uses_mpi() ? find_mpi(launch.mpi).flavour : "",
                  .needs_launcher = launch.has_launcher(),
                  .function = launch.function,
                  .limits = launch.limits};
  std::error_code ignored;
  if (!target.library.empty() && fs::path(target.library).is_relative())
    saved.directory = fs::current_path(ignored);
  if (launch.timeout_given) saved.timeout = launch.timeout;
  for (const Setting& one : target.uses_mpi() ? launch.mca : std::vector<Setting>()) {
    if (is_tuning(mca_prefix + one.first)) {
      saved.mca.push_back(one);
    } else {
      saved.needed_variables.insert(mca_prefix + one.first);
    }
  }
  for (const Setting& one : launch_variables(target, launch)) {
    if (is_tuning(one.first)) {
      saved.environment.push_back(one);
    } else {
      saved.needed_variables.insert(one.first);
    }
  }
  return saved;
}

SavedCase SavedCase::read(const std::string& path) {
  const JsonField document = read_document(path, "case");
  document.allow_only({"format",
                       "kind",
                       "target",
                       "directory",
                       "mpi",
                       "mca",
                       "env",
                       "wide_count",
                       "expect_traffic",
                       "intermittent",
                       "from_proof",
                       "case",
                       "finding",
                       "needs_env",
                       "needs_launcher",
                       "timeout",
                       "count_multiple",
                       "min_count",
                       "align",
                       "world_only",
                       "init",
                       "fini"});
  SavedCase saved{.target = document["target"].text()};
  if (const auto field = document.find("from_proof")) saved.from_proof = field->boolean();
  saved.tried = (saved.from_proof ? proved_case_from_json : case_from_json)(document["case"]);
  if (const auto field = document.find("directory")) saved.directory = field->text();
  if (const auto field = document.find("mpi")) saved.mpi = field->text();
  if (const auto field = document.find("wide_count")) saved.function.wide_count = field->boolean();
  if (const auto field = document.find("world_only")) saved.function.world_only = field->boolean();
  if (const auto field = document.find("init")) saved.function.initialiser = field->text();
  if (const auto field = document.find("fini")) saved.function.finaliser = field->text();
  if (const auto field = document.find("count_multiple"))
    saved.limits.count_multiple = field->whole(1, CallLimits::max_multiple);
  if (const auto field = document.find("min_count"))
    saved.limits.min_count = field->whole(0, CallLimits::max_multiple);
  if (const auto field = document.find("align")) {
    saved.limits.alignment = field->whole(1, CallLimits::max_alignment);
    if (!std::has_single_bit(saved.limits.alignment)) field->fail("must be a power of two");
  }
  if (const auto field = document.find("intermittent")) saved.intermittent = field->boolean();
  if (const auto field = document.find("expect_traffic")) {
    const std::string name = field->text();
    try {
      saved.traffic_limit = find_algorithm(name).name;
    } catch (const UsageError& error) {
      field->fail(error.what());
    }
  }
  if (const auto field = document.find("timeout")) saved.timeout = field->number(1e-9, 1e7);
  if (const auto field = document.find("needs_launcher")) saved.needs_launcher = field->boolean();
  for (const JsonField& name : document.items_of("needs_env"))
    saved.needed_variables.insert(name.text());
  const auto read_settings = [&](const char* key, const std::string& prefix,
                                 std::vector<Setting>& into) {
    const auto field = document.find(key);
    for (const std::string& name : field ? field->keys() : std::vector<std::string>()) {
      if (is_tuning(prefix + name)) {
        into.emplace_back(name, (*field)[name].text());
      } else {
        saved.needed_variables.insert(prefix + name);
      }
    }
  };
  read_settings("mca", mca_prefix, saved.mca);
  read_settings("env", "", saved.environment);
  if (const auto finding = document.find("finding")) {
    if (const auto field = finding->find("property")) saved.property = field->choice<Property>();
    if (const auto field = finding->find("severity"))
      saved.only_warned = field->text() == name_of(Severity::warning);
  }
  return saved;
}

std::string SavedCase::write(const std::string& folder, const std::string& stem,
                             const Symptom& symptom, const std::set<std::string>& taken) const {
  Json document = new_document("case");
  document["target"] = target;
  if (!directory.empty()) document["directory"] = directory;
  if (!mpi.empty()) document["mpi"] = mpi;
  for (const auto& [name, value] : mca) document["mca"][name] = value;
  for (const auto& [name, value] : environment) document["env"][name] = value;
  if (!needed_variables.empty()) document["needs_env"] = needed_variables;
  if (needs_launcher) document["needs_launcher"] = true;
  if (timeout) document["timeout"] = *timeout;
  if (function.wide_count) document["wide_count"] = true;
  if (function.world_only) document["world_only"] = true;
  if (!function.initialiser.empty()) document["init"] = function.initialiser;
  if (!function.finaliser.empty()) document["fini"] = function.finaliser;
  if (limits.count_multiple > 1) document["count_multiple"] = limits.count_multiple;
  if (limits.min_count > 0) document["min_count"] = limits.min_count;
  if (limits.alignment > 1) document["align"] = limits.alignment;
  if (!traffic_limit.empty()) document["expect_traffic"] = traffic_limit;
  if (intermittent) document["intermittent"] = true;
  if (from_proof) document["from_proof"] = true;
  document["case"] = case_to_json(tried);
  document["finding"] = to_json(symptom);

  // The lock keeps another check from choosing the same name at the same time. A failure to lock is
  // ignored, because some file systems have no locks.
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock) ::flock(lock.get(), LOCK_EX);
  const std::string path = choose_case_path(folder, stem, document, taken);
  write_json(path, document);
  return path;
}

void SavedCase::add_settings_to(LaunchOptions& launch) const {
  if (launch.mpi.empty()) launch.mpi = mpi;
  launch.mca.insert(launch.mca.begin(), mca.begin(), mca.end());
  launch.environment.insert(launch.environment.begin(), environment.begin(), environment.end());
  launch.function.wide_count |= function.wide_count;
  launch.function.world_only |= function.world_only;
  if (launch.function.initialiser.empty()) launch.function.initialiser = function.initialiser;
  if (launch.function.finaliser.empty()) launch.function.finaliser = function.finaliser;
  launch.limits.add(limits);
  if (timeout && !launch.timeout_given) launch.timeout = *timeout;
}

std::vector<std::string> SavedCase::missing_flags(const Target& given,
                                                  const LaunchOptions& launch) const {
  std::set<std::string> names = needed_variables;
  for (const auto& settings : {inherited_settings(), launch.environment, given.settings}) {
    for (const auto& [name, value] : settings) names.erase(name);
  }
  for (const auto& [name, value] : launch.mca) names.erase(mca_prefix + name);
  std::vector<std::string> flags;
  for (const std::string& name : names) flags.push_back("--env " + printable(name) + "=VALUE");
  if (needs_launcher && !launch.has_launcher() && given.can_spread())
    flags.emplace_back("--launcher or --hostfile");
  return flags;
}

ReplayFlags replay_flags(const Target& target, const LaunchOptions& launch, bool strict) {
  ReplayFlags flags;
  const auto add = [&](const char* flag, const std::string& value) {
    const std::string words = value.empty() ? "" : fmt::format(" {} {}", flag, shell_word(value));
    flags.typed += words;
    flags.stored += words;
  };
  const auto add_variable = [&](const std::string& name, const std::string& value) {
    if (is_tuning(name)) return;
    flags.typed += " --env " + shell_word(name + "=" + value);
    const bool is_shell_name = std::all_of(name.begin(), name.end(), [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    });
    if (is_shell_name) flags.stored += fmt::format(R"( --env "{0}=${{{0}?}}")", name);
  };
  const auto tunes = [](const Setting& one) { return is_tuning(one.first); };
  if (!std::all_of(target.settings.begin(), target.settings.end(), tunes))
    add("--target", target.spelling);
  for (const auto& [name, value] : launch_variables(target, launch)) add_variable(name, value);
  for (const auto& [name, value] : target.uses_mpi() ? launch.mca : std::vector<Setting>())
    add_variable(mca_prefix + name, value);
  if (target.traits().runs_in_python) add("--python", launch.python);
  add("--launcher", launch.launcher);
  add("--hostfile", launch.hostfile);
  add("--control-address", launch.control_address);
  if (strict) {
    flags.typed += " --strict";
    flags.stored += " --strict";
  }
  return flags;
}

}  // namespace lockstep
