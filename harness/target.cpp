#include "harness/target.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "collectives/algorithm.hpp"
#include "harness/installation.hpp"
#include "properties/planted/planted.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

const std::vector<ListedTarget> gloo_targets{
    {"gloo", "Gloo's present collectives, through the example plug-in"},
    {"gloo-legacy-ring", "Gloo's AllreduceRing class"},
    {"gloo-legacy-bcube", "Gloo's AllreduceBcube class"}};

Target planted(const std::string& spelling, const std::string& name, const std::string& mpi) {
  const auto function = [&] {
    return Target{spelling, Kind::mpi_function, symbol_of(name),
                  module_path("planted-" + find_mpi(mpi).flavour + ".so")};
  };
  if (contains(sound_mpi_functions(), name)) return function();
  switch (find_planted(name).kind) {
    case Planted::Kind::in_mpi: return function();
    case Planted::Kind::in_trainer: return {spelling, Kind::schedule, "ring", "", name};
    case Planted::Kind::in_schedule: return {spelling, Kind::schedule, spelling};
    default: return {spelling, Kind::sabotage, name};
  }
}

/// Splits "LIB.so:NAME" at the colon after the library's name. Paths and C++ names hold colons too.
std::pair<std::string, std::string> library_and_name(const std::string& text) {
  const std::size_t slash = text.rfind('/');
  const std::size_t colon = text.find(':', slash == std::string::npos ? 0 : slash);
  if (colon == std::string::npos) return {text, ""};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

}  // namespace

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
    if (spelling.substr(0, spelling.find('@')) != name) continue;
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
  for (const Algorithm& algorithm : built_in_algorithms()) {
    targets.push_back({algorithm.name + "@mpi", "the same schedule, over MPI point-to-point"});
  }
  targets.push_back({"mpi", "the MPI library's own collectives"});
  targets.insert(targets.end(), gloo_targets.begin(), gloo_targets.end());
  return targets;
}

Target parse_target(const std::string& spelling, const std::string& mpi) {
  if (spelling == "mpi") return {spelling, Kind::mpi_library};
  if (spelling.starts_with("mpi:")) {
    const auto [library, symbol] = library_and_name(spelling.substr(4));
    if (library.empty() || symbol.empty()) {
      throw UsageError(fmt::format("'{}' lacks {}; write mpi:LIB.so:SYMBOL", spelling,
                                   library.empty() ? "a library" : "a function's name"));
    }
    return {spelling, Kind::mpi_function, symbol, library};
  }
  if (spelling.starts_with("planted:")) return planted(spelling, spelling.substr(8), mpi);
  if (spelling == "nccl" || spelling.starts_with("nccl:") || spelling.ends_with("@nccl") ||
      spelling.ends_with("@cuda")) {
    throw EnvironmentError(
        fmt::format("cannot run '{}': this Lockstep has no GPU backend", spelling));
  }
  const bool on_mpi = spelling.ends_with("@mpi");
  const std::string what = spelling.substr(0, spelling.size() - (on_mpi ? 4 : 0));
  const Kind schedule = on_mpi ? Kind::schedule_on_mpi : Kind::schedule;
  if (is_schedule_file(what)) return {spelling, schedule, "", what};
  if (contains(algorithm_names(), what) || what.starts_with("hierarchical:"))
    return {spelling, schedule, find_algorithm(what).name};
  for (const ListedTarget& gloo : gloo_targets) {
    if (spelling != gloo.spelling) continue;
    const std::string library = module_path("gloo.so");
    if (!std::filesystem::exists(library)) {
      throw EnvironmentError(
          "this Lockstep was built without Gloo; install libgloo-dev and build again");
    }
    return {spelling, Kind::plugin, spelling, library};
  }
  if (spelling.find(".so") != std::string::npos || spelling.find('/') != std::string::npos) {
    const auto [library, name] = library_and_name(what);
    return {spelling, on_mpi ? schedule : Kind::plugin, name, library};
  }
  std::vector<std::string> spellings;
  for (const ListedTarget& target : listed_targets()) spellings.push_back(target.spelling);
  throw UsageError(
      fmt::format("unknown target '{}'; did you mean '{}'? (`lockstep list` shows them all)",
                  spelling.substr(0, 200), nearest(spelling, spellings)));
}

}  // namespace lockstep
