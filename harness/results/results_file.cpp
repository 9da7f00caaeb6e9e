#include "harness/results/results_file.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "collectives/support/time_text.hpp"
#include "harness/targets/installation.hpp"

namespace lockstep {
namespace {

constexpr const char* file_format = "lockstep/1";

/// Collects the NCCL and Open MPI variables. The rest of the environment is left out, because it
/// may hold secrets.
Json library_settings(const LaunchOptions& launch) {
  Json settings = Json::object();
  const auto add = [&](const std::string& name, const std::string& value) {
    if (name.starts_with("NCCL_") || name.starts_with("OMPI_MCA_")) settings[name] = value;
  };
  for (const auto& [name, value] : inherited_settings()) add(name, value);
  for (const auto& [name, value] : launch.environment) add(name, value);
  for (const auto& [name, value] : launch.mca) add("OMPI_MCA_" + name, value);
  return settings;
}

}  // namespace

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

Json new_document(const std::string& kind) { return {{"format", file_format}, {"kind", kind}}; }

Json new_results(const std::string& kind, std::uint64_t seed, const LaunchOptions& launch,
                 const std::vector<TargetResult>& targets) {
  utsname system{};
  ::uname(&system);
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  Json document = new_document(kind);
  document.update({{"time", format_time(std::time(nullptr))}, {"seed", seed}});
  document["environment"] = {
      {"versions",
       {{"lockstep", version()},
        {"compiler", compiler()},
        {"system", fmt::format("{} {}", system.sysname, system.release)},
        {"mpi", nullptr}}},
      {"hardware",
       {{"architecture", system.machine},
        {"processor", processor_name()},
        {"cores", CPU_COUNT(&cores)},
        {"memory_bytes", ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)}}},
      {"settings", library_settings(launch)}};
  Json& environment = document["environment"];
  for (const TargetResult& target : targets) {
    if (!target.library.empty())
      environment["versions"][target.gpus.count > 0 ? "nccl" : "mpi"] = target.library;
    if (target.gpus.count > 0)
      environment["hardware"].update({{"gpu", target.gpus.name}, {"gpus", target.gpus.count}});
  }
  return document;
}

void write_output(const std::string& path, std::string_view contents) {
  if (path != "-") return write_file(path, contents);
  if (std::fwrite(contents.data(), 1, contents.size(), stdout) != contents.size() ||
      std::fflush(stdout) != 0) {
    throw EnvironmentError("cannot write to standard output: " + last_error());
  }
}

void write_json(const std::string& path, const Json& document) {
  write_output(path, document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

bool is_results_file(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && (text[start] == '{' || text[start] == '/') &&
         text.find("\"format\"") != std::string_view::npos &&
         text.find("\"lockstep/") != std::string_view::npos;
}

JsonField read_document(const std::string& path, const std::string& kind) {
  JsonField document = JsonField::read(path);
  require_kind(document, {kind});
  return document;
}

void require_kind(const JsonField& document, const std::vector<std::string>& kinds) {
  if (document["format"].text() != file_format) {
    document["format"].fail(
        fmt::format("is '{}', and this Lockstep reads {}", document["format"].text(), file_format));
  }
  if (const std::string found = document["kind"].text(); !contains(kinds, found)) {
    document["kind"].fail(fmt::format(
        "is '{}', where a '{}' file is needed{}", found, joined(kinds, "' or '"),
        found == "check" && kinds[0] == "case" ? "; each finding's \"replay\" names one" : ""));
  }
}

Json to_json(const Symptom& symptom) {
  return {{"property", name_of(symptom.property)},
          {"severity", name_of(symptom.severity)},
          {"cause", name_of(symptom.cause)},
          {"message", symptom.message},
          {"notes", symptom.notes}};
}

}  // namespace lockstep
