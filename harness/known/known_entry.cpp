#include "harness/known/known_entry.hpp"

#include <nlohmann/json.hpp>

#include "collectives/prover/prover.hpp"

namespace lockstep {
namespace {

/// Reads a field that may be absent, a single value or a list of values.
template <class Read>
auto read_list(const std::optional<JsonField>& field, Read read) {
  std::vector<decltype(read(*field))> values;
  if (!field) return values;
  if (field->is_list() && field->size() == 0)
    field->fail("is empty; leave it out to allow anything");
  for (const JsonField& item : field->is_list() ? field->items() : std::vector{*field})
    values.push_back(read(item));
  return values;
}

template <class Enum>
std::vector<Enum> read_choices(const std::optional<JsonField>& field) {
  return read_list(field, [](const JsonField& item) { return item.choice<Enum>(); });
}

std::vector<std::string> read_texts(const std::optional<JsonField>& field) {
  std::vector<std::string> texts =
      read_list(field, [](const JsonField& item) { return item.text(); });
  std::erase(texts, "");
  return texts;
}

/// Reads a field that holds numbers, or ranges written as text, such as "1..6, 8, 100..".
NumberSet read_number_set(const std::optional<JsonField>& field, std::uint64_t least,
                          std::uint64_t most) {
  NumberSet numbers;
  for (const JsonField& item : read_list(field, [](const JsonField& one) { return one; })) {
    if (!item.is_text()) {
      numbers.add(item.whole(least, most), item.whole(least, most));
    } else if (!numbers.add(item.text())) {
      item.fail("expected numbers and ranges, such as \"1..6, 8, 100..\"");
    }
  }
  return numbers;
}

/// Returns the canonical name of an element type. The name of an MPI datatype is kept as it is.
std::string canonical_type_name(const std::string& word, const JsonField& field) {
  try {
    return word.starts_with("MPI_") ? word : name_of(parse<DType>(word));
  } catch (const UsageError& error) {
    field.fail(error.what());
  }
}

template <class Allowed, class Item>
bool is_allowed(const Allowed& allowed, const Item& item) {
  return allowed.empty() || contains(allowed, item);
}

/// Whether one of `causes` covers this failure of the finding. Only the finding's shrunk case gets
/// a full diagnosis. Its other wrong values are assumed to have the same cause, unless that cause
/// is a stable one, which the quick guess can check for each failure.
bool has_cause(const std::vector<std::string>& causes, const Finding& finding,
               const Occurrence& seen) {
  const Symptom& first = finding.symptom;
  if (causes.empty()) return true;
  const auto lists = [&](Cause cause) { return contains(causes, name_of(cause)); };
  if (seen.property != first.property) return lists(seen.cause) || lists(first.cause);
  if (!seen.is_wrong_value()) return lists(seen.cause);
  if (info_of(seen.guess).stable && lists(seen.guess)) return true;
  return lists(first.cause) && !info_of(first.cause).stable;
}

}  // namespace

std::string entry_name(const NamedType& type) {
  return type.name.empty() ? name_of(type.dtype) : type.name;
}

KnownEntry KnownEntry::read(const JsonField& field) {
  field.allow_only({"target", "property", "severity", "cause", "error", "collectives", "types",
                    "ops", "ranks", "counts", "passes_at", "in_place", "needs",
                    "most_wrong_elements"});
  KnownEntry entry{
      .target = field["target"].text(),
      .properties = read_choices<Property>(field["property"]),
      .causes = read_texts(field.find("cause")),
      .errors = read_texts(field.find("error")),
      .collectives = read_choices<Collective>(field.find("collectives")),
      .types = read_list(field.find("types"),
                         [](const JsonField& f) { return canonical_type_name(f.text(), f); }),
      .ops = read_choices<Op>(field.find("ops")),
      .ranks = read_number_set(field.find("ranks"), 1, max_proved_world),
      .counts = read_number_set(field.find("counts"), 0, UINT64_MAX),
      .needs = read_choices<Condition>(field.find("needs"))};
  if (const auto f = field.find("severity")) entry.severity = f->choice<Severity>();
  if (const auto f = field.find("in_place")) entry.in_place = f->boolean();
  if (const auto f = field.find("most_wrong_elements"))
    entry.max_wrong_elements = f->whole(1, UINT64_MAX);
  if (const auto f = field.find("note")) entry.note = f->text();
  if (const auto f = field.find("passes_at")) {
    for (const std::string& type : f->keys())
      entry.passes_at[canonical_type_name(type, *f)] = read_number_set((*f)[type], 0, UINT64_MAX);
  }
  return entry;
}

Json KnownEntry::to_json() const {
  Json json{{"target", target}, {"property", names_of(properties)}};
  const auto add = [&](const char* key, const std::vector<std::string>& words, bool bare = false) {
    if (!words.empty()) json[key] = bare && words.size() == 1 ? Json(words[0]) : Json(words);
  };
  if (severity) json["severity"] = name_of(*severity);
  add("cause", causes, true);
  add("error", errors, true);
  add("collectives", names_of(collectives));
  add("types", types);
  add("ops", names_of(ops));
  if (!ranks.empty()) json["ranks"] = ranks.text();
  if (!counts.empty()) json["counts"] = counts.text();
  for (const auto& [type, passing] : passes_at) json["passes_at"][type] = passing.text();
  if (in_place) json["in_place"] = *in_place;
  add("needs", names_of(needs));
  if (max_wrong_elements) json["most_wrong_elements"] = *max_wrong_elements;
  json["note"] = note;
  return json;
}

bool KnownEntry::allows(const NamedType& type) const {
  return types.empty() || contains(types, name_of(type.dtype)) || contains(types, type.name);
}

bool KnownEntry::accepts(const Finding& finding, const Occurrence& seen) const {
  const CallProfile& where = seen.where;
  // A proof holds for every type and operator, so an entry for only some cannot cover its finding.
  if (finding.from_proof && !(types.empty() && ops.empty())) return false;
  if (!contains(properties, seen.property) || severity.value_or(seen.severity) != seen.severity ||
      !has_cause(causes, finding, seen) ||
      !(seen.error_kind.empty() || is_allowed(errors, seen.error_kind)) || !allows(where.type) ||
      !(!reduces(where.collective) || is_allowed(ops, where.op)) ||
      !(ranks.empty() || ranks.contains(static_cast<std::uint64_t>(where.world)))) {
    return false;
  }
  if (where.training) return true;
  const auto passing = passes_at.find(entry_name(where.type));
  return is_allowed(collectives, where.collective) &&
         (counts.empty() || counts.contains(where.count)) &&
         (passing == passes_at.end() || !passing->second.contains(where.count)) &&
         in_place.value_or(where.has(Condition::in_place)) == where.has(Condition::in_place) &&
         std::all_of(needs.begin(), needs.end(), [&](Condition one) { return where.has(one); }) &&
         seen.wrong_elements <= max_wrong_elements.value_or(UINT64_MAX);
}

}  // namespace lockstep
