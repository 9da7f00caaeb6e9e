#include <nlohmann/json.hpp>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/output/text/console.hpp"
#include "harness/results/results_file.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {
namespace {

int run_list(const std::string& mpi, const std::string& json) {
  Outputs{.json = json}.require_writable();
  Json document = new_document("list");
  Table table{{"target", "here", "what runs"}};
  for (const auto& [spelling, summary] : listed_targets()) {
    std::string detail = summary;
    bool available = true;
    try {
      const ProcessRunner runner(parse_target(spelling, mpi), {.mpi = mpi});
      if (runner.target().kind == Target::Kind::library) detail += ": " + runner.library();
      if (runner.target().traits().runs_on_gpus) detail += ", " + describe_gpus(runner.gpus(), 1);
    } catch (const EnvironmentError& error) {
      available = false;
      detail = split(error.what(), '\n')[0];
    }
    table.push_back({spelling, available ? "yes" : "no", detail});
    document["targets"].push_back(
        {{"target", spelling}, {"available", available}, {"detail", detail}});
  }
  for (const auto& [pattern, summary] : listed_target_patterns())
    table.push_back({pattern, "", summary});

  Table words;
  const auto add = [&](const char* key, const std::vector<std::string>& names) {
    words.push_back({key, joined(names, " ")});
    document[key] = names;
  };
  add("collectives", names_of(every<Collective>()));
  add("types", names_of(every<DType>()));
  add("operators", names_of(every<Op>()));
  add("strategies", names_of(every<Strategy>()));
  add("properties", names_of(every<Property>()));

  Console console(json == "-");
  console.print(format_table(table) + "\n\n" + format_table(words));
  if (!json.empty()) write_json(json, document);
  return exit_ok;
}

}  // namespace

Command list_command() {
  struct Options {
    std::string mpi;
    std::string json;
  };
  const auto o = std::make_shared<Options>();
  return {"list",
          "List the targets, and say which can run here",
          {mpi_flag(o->mpi), json_flag(o->json)},
          "  lockstep list",
          [o] { return run_list(o->mpi, o->json); }};
}

}  // namespace lockstep
