#include "collectives/support/json_field.hpp"

#include <cmath>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "collectives/support/json_limit.hpp"

namespace lockstep {
namespace {

using nlohmann::json;

constexpr std::size_t max_json_depth = 32;

/// A first pass over the JSON that finds syntax errors, repeated keys and excessive nesting. It
/// builds no document, so a hostile file is refused before it uses much memory.
class JsonValidator final : public json::json_sax_t {
 public:
  std::string problem;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& key) override {
    if (keys_.back().insert(key).second) return true;
    problem = fmt::format("the key '{}' appears twice in one object", key);
    return false;
  }

  bool parse_error(std::size_t, const std::string&, const json::exception& error) override {
    const std::string_view what = error.what();
    problem = fmt::format("not valid JSON: {}", what.substr(what.find("] ") + 2, 300));
    return false;
  }

 private:
  bool enter() {
    keys_.emplace_back();
    if (keys_.size() <= max_json_depth) return true;
    problem = fmt::format("nested deeper than the limit of {}", max_json_depth);
    return false;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

bool is_remark(const std::string& key) {
  return key.starts_with('_') || key.starts_with('$') || key == "comment" || key == "description" ||
         key == "name" || key == "note";
}

}  // namespace

struct JsonField::Document {
  std::string source;
  json root;
};

JsonField::JsonField(std::shared_ptr<const Document> document, const json& value, std::string path)
    : document_(std::move(document)), value_(&value), path_(std::move(path)) {}

JsonField JsonField::read(const std::string& path) {
  return parse(read_text_file(path, max_json_bytes), path);
}

JsonField JsonField::parse(std::string_view text, const std::string& source) {
  JsonValidator validator;
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw UsageError(source + ": is empty, where JSON is expected");
  }
  if (!json::sax_parse(text, &validator, json::input_format_t::json, true, true)) {
    throw UsageError(fmt::format("{}: {}", source, printable(validator.problem)));
  }
  const auto document =
      std::make_shared<const Document>(Document{source, json::parse(text, nullptr, true, true)});
  return {document, document->root, ""};
}

void JsonField::fail(const std::string& problem) const {
  throw UsageError(printable(
      fmt::format("{}: {}{}{}", document_->source, path_, path_.empty() ? "" : ": ", problem)));
}

void JsonField::expected(const std::string& what) const {
  const std::string found = value_->is_object()  ? "an object"
                            : value_->is_array() ? "a list"
                                                 : value_->dump().substr(0, 60);
  fail(fmt::format("expected {}, found {}", what, found));
}

std::optional<JsonField> JsonField::find(const std::string& key) const {
  if (!value_->is_object()) expected("an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return JsonField(document_, *found, path_.empty() ? key : path_ + "." + key);
}

JsonField JsonField::operator[](const std::string& key) const {
  auto member = find(key);
  if (!member)
    JsonField(document_, *value_, path_.empty() ? key : path_ + "." + key).fail("is missing");
  return *std::move(member);
}

std::vector<std::string> JsonField::keys() const {
  if (!value_->is_object()) expected("an object");
  std::vector<std::string> names;
  for (const auto& member : value_->items()) names.push_back(member.key());
  return names;
}

void JsonField::allow_only(const std::vector<std::string>& allowed) const {
  for (const std::string& key : keys()) {
    if (!contains(allowed, key) && !is_remark(key)) fail(unknown_word("field", key, allowed));
  }
}

bool JsonField::is_null() const { return value_->is_null(); }
bool JsonField::is_text() const { return value_->is_string(); }
bool JsonField::is_list() const { return value_->is_array(); }

std::size_t JsonField::size() const {
  if (!is_list()) expected("a list");
  return value_->size();
}

JsonField JsonField::at(std::size_t index) const {
  if (index >= size()) fail(fmt::format("needs at least {}", counted(index + 1, "item")));
  return {document_, (*value_)[index], fmt::format("{}[{}]", path_, index)};
}

std::vector<JsonField> JsonField::items() const {
  std::vector<JsonField> fields;
  for (std::size_t i = 0; i < size(); ++i) fields.push_back(at(i));
  return fields;
}

std::vector<JsonField> JsonField::items_of(const std::string& key) const {
  const auto field = find(key);
  return field ? field->items() : std::vector<JsonField>();
}

std::string JsonField::text() const {
  if (!value_->is_string()) expected("text in quotes");
  return value_->get<std::string>();
}

bool JsonField::boolean() const {
  if (!value_->is_boolean()) expected("true or false");
  return value_->get<bool>();
}

double JsonField::number(double min, double max) const {
  if (!value_->is_number() || value_->get<double>() < min || value_->get<double>() > max) {
    expected(fmt::format("a number from {:g} to {:g}", min, max));
  }
  return value_->get<double>();
}

std::uint64_t JsonField::whole(std::uint64_t min, std::uint64_t max) const {
  // Some tools store every number as a double, and so write 8 as 8.0.
  const double real = value_->is_number_float() ? value_->get<double>() : -1;
  if (value_->is_number_unsigned() || (real >= 0 && real < 0x1p53 && real == std::floor(real))) {
    const auto number = value_->get<std::uint64_t>();
    if (number >= min && number <= max) return number;
  }
  expected(fmt::format("a whole number from {} to {}", min, max));
}

int JsonField::integer(int min, int max) const {
  const double real = value_->is_number() ? value_->get<double>() : NAN;
  if (real >= min && real <= max && real == std::floor(real)) return static_cast<int>(real);
  expected(fmt::format("a whole number from {} to {}", min, max));
}

}  // namespace lockstep
