#include "harness/results/revision.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include "collectives/support/environment.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_revision_bytes = 200;

/// A name that the user has not typed is cut to fit, because a run should not fail for it.
std::string fitted_name(std::string_view name) {
  return printable(name.substr(0, std::min(name.find_first_of("\n\t"), max_revision_bytes)));
}

std::string first_variable_of(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = nonempty_variable(name)) return fitted_name(value);
  }
  return "";
}

}  // namespace

Revision Revision::of_ci() {
  // In a pull request, GITHUB_REF_NAME is a name such as "12/merge".
  return {first_variable_of({"GITHUB_SHA", "CI_COMMIT_SHA"}),
          first_variable_of({"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"})};
}

Revision Revision::read(const JsonField& document) {
  const auto part = [&](const char* key) {
    const auto field = document.find(key);
    return field ? fitted_name(field->text()) : "";
  };
  return {part("commit"), part("branch")};
}

Revision Revision::or_else(const Revision& other) const {
  return {commit.empty() ? other.commit : commit, branch.empty() ? other.branch : branch};
}

void Revision::add_to(Json& document) const {
  if (!commit.empty()) document["commit"] = commit;
  if (!branch.empty()) document["branch"] = branch;
}

std::string checked_revision_name(const std::string& name) {
  if (name.empty() || fitted_name(name) != name)
    throw UsageError(
        fmt::format("expected one printable line of 1 to {} bytes", max_revision_bytes));
  return name;
}

}  // namespace lockstep
