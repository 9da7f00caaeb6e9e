#include "harness/report/saved_case.hpp"

#include <nlohmann/json.hpp>

#include "collectives/algorithm.hpp"
#include "harness/report/results_file.hpp"
#include "properties/case_file.hpp"

namespace lockstep {

SavedCase SavedCase::read(const std::string& path) {
  const JsonField document = read_document(path, "case");
  document.allow_only({"format", "kind", "target", "directory", "mpi", "mca", "env", "wide_count",
                       "expect_traffic", "intermittent", "from_proof", "case", "finding"});
  SavedCase saved{.target = document["target"].text()};
  if (const auto field = document.find("from_proof")) saved.from_proof = field->boolean();
  saved.tried = (saved.from_proof ? proved_case_from_json : case_from_json)(document["case"]);
  if (const auto field = document.find("directory")) saved.directory = field->text();
  if (const auto field = document.find("mpi")) saved.mpi = field->text();
  if (const auto field = document.find("wide_count")) saved.wide_count = field->boolean();
  if (const auto field = document.find("intermittent")) saved.intermittent = field->boolean();
  if (const auto field = document.find("expect_traffic")) {
    const std::string name = field->text();
    try {
      saved.traffic_limit = find_algorithm(name).name;
    } catch (const UsageError& error) {
      field->fail(error.what());
    }
  }
  if (const auto field = document.find("mca")) {
    for (const std::string& name : field->keys()) {
      if (is_tuning("OMPI_MCA_" + name)) saved.mca.emplace_back(name, (*field)[name].text());
    }
  }
  if (const auto field = document.find("env")) {
    for (const std::string& name : field->keys()) {
      if (is_tuning(name)) saved.environment.emplace_back(name, (*field)[name].text());
    }
  }
  return saved;
}

void SavedCase::write(const std::string& path, const Symptom& symptom) const {
  Json document = new_document("case");
  document["target"] = target;
  if (!directory.empty()) document["directory"] = directory;
  if (!mpi.empty()) document["mpi"] = mpi;
  for (const auto& [name, value] : mca) document["mca"][name] = value;
  for (const auto& [name, value] : environment) {
    if (is_tuning(name)) document["env"][name] = value;
  }
  if (wide_count) document["wide_count"] = true;
  if (!traffic_limit.empty()) document["expect_traffic"] = traffic_limit;
  if (intermittent) document["intermittent"] = true;
  if (from_proof) document["from_proof"] = true;
  document["case"] = case_to_json(tried);
  document["finding"] = to_json(symptom);
  write_json(path, document);
}

}  // namespace lockstep
