#include "harness/runs/list_run.hpp"

#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/results/results_file.hpp"
#include "harness/runs/outputs.hpp"
#include "harness/supervisor/process_runner.hpp"

namespace lockstep {

int run_list(const ListOptions& options) {
  const std::string& mpi = options.mpi;
  const std::string& json = options.json;
  Outputs{.json = json}.require_writable();
  Json document = new_document("list");
  Table table{{"target", "here", "what runs"}};
  for (const auto& [spelling, summary] : listed_targets()) {
    std::string detail = summary;
    bool available = true;
    try {
      const ProcessRunner runner(parse_target(spelling, mpi),
                                 {.mpi = mpi, .python = options.python});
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
  add("formats", names_of(every<WireFormat>()));
  std::vector<Op> ops = every<Op>();
  std::erase_if(ops, std::not_fn(is_arithmetic));
  add("operators", names_of(ops));
  std::vector<std::string> mpi_words;
  for (const MpiType& type : mpi_types()) mpi_words.emplace_back(type.word);
  add("mpi_types", mpi_words);
  std::vector<Op> mpi_ops = every<Op>();
  std::erase_if(mpi_ops, is_arithmetic);
  add("mpi_operators", names_of(mpi_ops));
  add("strategies", names_of(every<Strategy>()));
  add("properties", names_of(every<Property>()));

  Console console(json == "-");
  console.print(format_table(table) + "\n\n" + format_table(words));
  if (!json.empty()) write_json(json, document);
  return exit_ok;
}

}  // namespace lockstep
