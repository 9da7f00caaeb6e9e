#include "harness/results/script_file.hpp"

#include <nlohmann/json.hpp>

namespace lockstep {
namespace {

Json mistake_to_json(const script::Mistake& mistake) {
  Json json = to_json(mistake.symptom);
  if (mistake.step) json["step"] = *mistake.step;
  if (!mistake.parameter.empty()) json["parameter"] = mistake.parameter;
  if (!mistake.at.empty())
    json.update({{"file", mistake.at[0].file}, {"line", mistake.at[0].line}});
  if (!mistake.weights.empty())
    json.update({{"weights", mistake.weights}, {"right_weights", mistake.right_weights}});
  return json;
}

}  // namespace

std::string ScriptResult::shortfall() const {
  if (!verdict.failure.empty() || verdict.has_violation()) return verdict.failure;
  return verdict.why_no_gradient.empty()
             ? ""
             : "the gradient was not judged: " + verdict.why_no_gradient;
}

Status ScriptResult::status() const {
  if (verdict.has_violation()) return Status::fail;
  return shortfall().empty() ? Status::pass : Status::skipped;
}

bool ScriptResult::is_excusable() const {
  return verdict.failure.empty() && std::ranges::any_of(verdict.checks, [](const auto& check) {
           return check.outcome == script::Check::Outcome::held &&
                  check.property != Property::termination && check.property != Property::protocol;
         });
}

ExitCode ScriptResult::exit_code(bool allow_skips) const {
  if (status() == Status::fail) return exit_violation;
  return status() == Status::pass || (allow_skips && is_excusable()) ? exit_ok : exit_could_not_run;
}

void add_to(Json& document, const ScriptResult& result,
            const std::function<std::string(const script::Mistake&)>& text_of) {
  const script::Verdict& verdict = result.verdict;
  if (!result.torch.empty())
    document["environment"]["versions"]["torch"] = "PyTorch " + result.torch;
  document.update({{"script", result.script},
                   {"target", result.script},
                   {"device", result.device},
                   {"ranks", result.ranks},
                   {"steps", verdict.steps},
                   {"seconds", result.seconds},
                   {"verdict", name_of(result.status())},
                   {"findings", Json::array()},
                   {"checks", Json::array()},
                   {"parameters", result.parameters},
                   {"reduced_elements", or_null(verdict.reduced_elements)},
                   {"gradient_relative_error", or_null(verdict.gradient_error)},
                   {"gradient_scale", result.gradient_scale}});
  if (verdict.feed) document["feed"] = name_of(*verdict.feed);
  if (!result.shortfall().empty()) document["shortfall"] = result.shortfall();
  for (const script::Check& check : verdict.checks) {
    document["checks"].push_back({{"check", check.name},
                                  {"property", name_of(check.property)},
                                  {"outcome", name_of(check.outcome)},
                                  {"detail", check.detail}});
    for (const script::Mistake& mistake : check.mistakes)
      document["findings"].emplace_back(mistake_to_json(mistake))["text"] = text_of(mistake);
  }
}

}  // namespace lockstep
