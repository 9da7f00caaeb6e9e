#include "harness/targets/target.hpp"

#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "collectives/kernels/kernel.hpp"
#include "collectives/schedules/algorithm.hpp"
#include "harness/targets/installation.hpp"
#include "properties/selftest/cuda_faults.hpp"
#include "properties/selftest/fault_injector.hpp"
#include "properties/selftest/mpi_faults.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

const std::vector<ListedTarget> gloo_targets{
    {"gloo", "Gloo's present collectives, through the example plug-in"},
    {"gloo-legacy-ring", "Gloo's AllreduceRing class"},
    {"gloo-legacy-bcube", "Gloo's AllreduceBcube class"}};

Target planted(const std::string& spelling, const std::string& name, const std::string& mpi) {
  const auto function = [&](bool is_sanitized = false) {
    const std::string library = module_path((is_sanitized ? "planted-sanitized-" : "planted-") +
                                            find_mpi(mpi).flavour + ".so");
    if (is_sanitized && !std::filesystem::exists(library))
      throw EnvironmentError("this Lockstep was not built by GCC, and so has no sanitized fault");
    return Target{spelling, Kind::function, Backend::mpi, symbol_of(name), library};
  };
  const auto cuda_plugin = [&] {
    return Target{spelling, Kind::plugin, Backend::sim, name, module_path("planted-cuda.so")};
  };
  if (contains(sound_mpi_functions(), name)) return function();
  if (contains(sound_cuda_kernels(), name)) return cuda_plugin();
  for (const InjectedFault& codec : sound_codecs()) {
    if (codec.planted.name == name) return {spelling, Kind::injected_fault, Backend::threads, name};
  }
  switch (find_planted(name).kind) {
    case Planted::Kind::in_mpi: return function(find_planted(name).is_sanitized);
    case Planted::Kind::in_cuda: return cuda_plugin();
    case Planted::Kind::in_trainer: return {.spelling = spelling, .name = "ring", .mistake = name};
    case Planted::Kind::in_schedule: return {.spelling = spelling, .name = spelling};
    case Planted::Kind::in_kernel: return {spelling, Kind::kernel, Backend::threads, spelling};
    default: return {spelling, Kind::injected_fault, Backend::threads, name};
  }
}

/// Splits "LIB.so:NAME" at the colon after the library's name. Paths and C++ names hold colons too.
std::pair<std::string, std::string> library_and_name(const std::string& text) {
  const std::size_t slash = text.rfind('/');
  const std::size_t colon = text.find(':', slash == std::string::npos ? 0 : slash);
  if (colon == std::string::npos) return {text, ""};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

/// Removes every trailing "+NAME=VALUE" from the spelling, and returns them in order.
std::vector<Setting> cut_settings(std::string& spelling) {
  std::vector<Setting> settings;
  for (std::size_t plus = 0; (plus = spelling.rfind('+')) != std::string::npos;) {
    const std::size_t equals = spelling.find('=', plus);
    if (equals == std::string::npos) break;
    const std::string name = spelling.substr(plus + 1, equals - plus - 1);
    if (name.empty() || name.find('/') != std::string::npos) break;
    if (is_mca_parameter(name)) {
      throw UsageError(
          fmt::format("Open MPI would ignore a variable '{0}'; write +OMPI_MCA_{0}={1}", name,
                      spelling.substr(equals + 1)));
    }
    settings.emplace(settings.begin(), name, spelling.substr(equals + 1));
    spelling.resize(plus);
  }
  return settings;
}

/// The suffixes or the prefixes of all backends, each with its backend.
template <class Form>
std::vector<std::pair<Backend, Form>> backend_spellings() {
  std::vector<std::pair<Backend, Form>> found;
  for (const Backend backend : all_backends()) {
    for (const auto& spelling : traits_of(backend).spellings) {
      if (const Form* form = std::get_if<Form>(&spelling)) found.emplace_back(backend, *form);
    }
  }
  return found;
}

Target parse_prefixed(const std::string& spelling, Backend backend, const BackendPrefix& prefix) {
  const std::size_t colon = spelling.find(':');
  const bool is_alone = colon == std::string::npos;
  if (is_alone && !prefix.summary.empty()) return {spelling, Kind::library, backend};
  if (!prefix.other_function.empty() && spelling == prefix.text + ":" + prefix.other_function)
    return {spelling, Kind::library, backend, prefix.other_function};
  if (prefix.file_pattern.empty()) {
    throw UsageError(
        fmt::format("'{}' takes no file; `lockstep list` shows the targets that do", prefix.text));
  }
  const auto [library, symbol] = library_and_name(is_alone ? "" : spelling.substr(colon + 1));
  if (library.empty() || (symbol.empty() && prefix.needs_symbol)) {
    const bool is_python = traits_of(backend).runs_in_python;
    throw UsageError(fmt::format("'{}' lacks {}; write {}", spelling,
                                 !library.empty() ? "a function's name"
                                 : is_python      ? "a file"
                                                  : "a library",
                                 is_python ? prefix.file_pattern : prefix.text + ":LIB.so:SYMBOL"));
  }
  return {spelling, symbol.empty() ? Kind::library : prefix.symbol_kind, backend, symbol, library};
}

Target gloo(const std::string& spelling) {
  const std::string library = module_path("gloo.so");
  if (!std::filesystem::exists(library)) {
    throw EnvironmentError(
        "this Lockstep was built without Gloo; install libgloo-dev and build again");
  }
  return {spelling, Kind::plugin, Backend::processes, spelling, library};
}

/// Says where a schedule or a kernel can run, as in "threads, @mpi or @nccl".
std::string backends_for(Kind kind) {
  std::vector<std::string> places{"threads"};
  for (const auto& [backend, suffix] : backend_spellings<BackendSuffix>()) {
    if (suffix.built_in_kind == kind) places.push_back(suffix.text);
  }
  const std::string last = places.back();
  places.pop_back();
  return joined(places) + " or " + last;
}

/// Parses a schedule, a kernel or a plug-in, with or without a backend's suffix. Returns nothing if
/// the spelling is none of those.
std::optional<Target> parse_suffixed(const std::string& spelling) {
  Target target{spelling};
  std::string what = spelling;
  std::optional<BackendSuffix> suffix;
  for (const auto& [backend, known] : backend_spellings<BackendSuffix>()) {
    if (!spelling.ends_with(known.text)) continue;
    what.resize(what.size() - known.text.size());
    suffix = known;
    target.backend = backend;
  }
  if (is_schedule_file(what)) {
    target.library = what;
  } else if (contains(algorithm_names(), what) || what.starts_with("hierarchical:")) {
    target.name = find_algorithm(what).name;
  } else if (find_kernel(what) != nullptr) {
    target.kind = Kind::kernel;
    target.name = what;
  } else if (what.find(".so") != std::string::npos || what.find('/') != std::string::npos) {
    std::tie(target.library, target.name) = library_and_name(what);
    target.kind = suffix ? suffix->library_kind : Kind::plugin;
    if (!suffix) target.backend = Backend::processes;
    return target;
  } else {
    return std::nullopt;
  }
  if (!suffix || suffix->built_in_kind == target.kind) return target;
  throw UsageError(fmt::format("'{}' is a {}, which runs on {}", what,
                               target.kind == Kind::kernel ? "kernel" : "schedule",
                               backends_for(target.kind)));
}

/// Appends the targets that run on one backend and need no file of the user's.
void list_targets_of(Backend backend, std::vector<ListedTarget>& targets) {
  for (const auto& spelling : traits_of(backend).spellings) {
    if (const auto* prefix = std::get_if<BackendPrefix>(&spelling)) {
      if (!prefix->summary.empty()) targets.push_back({prefix->text, prefix->summary});
      if (!prefix->other_function.empty())
        targets.push_back({prefix->text + ":" + prefix->other_function, prefix->other_summary});
      continue;
    }
    const auto& suffix = std::get<BackendSuffix>(spelling);
    if (suffix.built_in_kind == Kind::kernel) {
      for (const Kernel& kernel : built_in_kernels())
        targets.push_back({kernel.name + suffix.text, suffix.summary});
    } else {
      for (const std::string& name : algorithm_names())
        targets.push_back({name + suffix.text, suffix.summary});
    }
  }
}

Target parse_bare(const std::string& spelling, const std::string& mpi) {
  for (const auto& [backend, prefix] : backend_spellings<BackendPrefix>()) {
    if (spelling.substr(0, spelling.find(':')) == prefix.text)
      return parse_prefixed(spelling, backend, prefix);
  }
  if (spelling.starts_with("planted:")) return planted(spelling, spelling.substr(8), mpi);
  for (const ListedTarget& listed : gloo_targets) {
    if (spelling == listed.spelling) return gloo(spelling);
  }
  if (library_and_name(spelling).first.ends_with(".py")) {
    throw UsageError(fmt::format(
        "'{0}' is Python code; write py:{0}{1} for a function, or hook:{0}{1} for a DDP "
        "communication hook",
        spelling, library_and_name(spelling).second.empty() ? ":NAME" : ""));
  }
  if (const auto target = parse_suffixed(spelling)) return *target;
  std::vector<std::string> spellings;
  for (const ListedTarget& target : listed_targets()) spellings.push_back(target.spelling);
  throw UsageError(fmt::format("unknown target '{}'{} (`lockstep list` shows them all)",
                               spelling.substr(0, 200), did_you_mean(spelling, spellings)));
}

}  // namespace

bool is_tuning(std::string_view variable) {
  const auto has = [&](const char* part) { return variable.find(part) != std::string::npos; };

  if (variable.starts_with("NCCL_")) return !has("PLUGIN") && !has("FILE") && !has("PATH");
  for (const std::string framework : {"coll", "btl", "pml", "mtl", "osc", "op_", "mpi_"}) {
    if (variable.starts_with(mca_variable_prefix + framework)) return true;
  }
  return variable == mca_variable_prefix + "op";
}

bool is_mca_parameter(std::string_view name) {
  return contains(std::array{"coll", "btl", "pml", "mtl", "osc", "op", "mpi"},
                  name.substr(0, name.find('_')));
}

bool Target::can_spread() const {
  using MultiNode = BackendTraits::MultiNode;
  return traits().multi_node == MultiNode::always ||
         (traits().multi_node == MultiNode::black_boxes_only && kind == Kind::plugin);
}

std::string Target::slug() const {
  std::string words =
      library.empty() || name.empty() ? std::filesystem::path(spelling).filename().string() : name;
  for (char& letter : words) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '_') letter = '-';
  }
  return words.substr(0, 100);
}

void set_ranks_per_node(std::vector<std::string>& spellings, int ranks_per_node) {
  constexpr std::string_view name = "hierarchical";
  bool used = false;
  for (std::string& spelling : spellings) {
    if (spelling.substr(0, spelling.find_first_of("@+")) != name) continue;
    spelling.insert(name.size(), fmt::format(":{}", ranks_per_node));
    used = true;
  }
  if (!used)
    throw UsageError("--ranks-per-node is for the target hierarchical, which is not named");
}

std::vector<ListedTarget> listed_targets() {
  std::vector<ListedTarget> targets;
  for (const Algorithm& algorithm : built_in_algorithms())
    targets.push_back({algorithm.name, algorithm.summary});
  for (const Kernel& kernel : built_in_kernels()) targets.push_back({kernel.name, kernel.summary});
  for (const Backend backend : all_backends()) {
    if (!traits_of(backend).runs_on_gpus) list_targets_of(backend, targets);
  }
  targets.insert(targets.end(), gloo_targets.begin(), gloo_targets.end());
  for (const Backend backend : all_backends()) {
    if (traits_of(backend).runs_on_gpus) list_targets_of(backend, targets);
  }
  return targets;
}

std::vector<ListedTarget> listed_target_patterns() {
  std::vector<ListedTarget> patterns;
  for (const auto& [backend, prefix] : backend_spellings<BackendPrefix>()) {
    if (!prefix.file_pattern.empty())
      patterns.push_back({prefix.file_pattern, prefix.file_summary});
  }
  patterns.push_back({"PLUGIN.so[:NAME]", "your black box, schedule or kernel"});
  patterns.push_back({"PLUGIN.so[:NAME]@sim", "your CUDA plug-in or kernel, on simulated GPUs"});
  patterns.push_back({"FILE.xml", "an MSCCL schedule"});
  patterns.push_back({"planted:NAME", "a planted fault; `lockstep selftest` names them"});
  return patterns;
}

Target parse_target(const std::string& spelling, const std::string& mpi) {
  std::string bare = spelling;
  std::vector<Setting> settings = cut_settings(bare);
  Target target = parse_bare(bare, mpi);
  target.spelling = spelling;
  target.settings = std::move(settings);
  return target;
}

}  // namespace lockstep
