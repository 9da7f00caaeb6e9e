#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "collectives/support/names.hpp"

namespace lockstep {

/// A value in a user's JSON file. Every error is a UsageError that names the file and the field.
class JsonField {
 public:
  /// Reads up to 64 MiB, nested up to 32 deep. Comments are allowed; a repeated key is not.
  static JsonField read(const std::string& path);
  static JsonField parse(std::string_view text, const std::string& source);

  /// A member that must be there.
  JsonField operator[](const std::string& key) const;
  /// A member that may be missing or null.
  std::optional<JsonField> find(const std::string& key) const;
  std::vector<std::string> keys() const;
  /// Refuses any other key, since a misspelt one would be ignored in silence. Keys for remarks
  /// ("comment", "description", "name", "note", or a leading _ or $) are always allowed.
  void allow_only(const std::vector<std::string>& allowed) const;

  bool is_null() const;
  bool is_text() const;
  bool is_list() const;
  std::size_t size() const;
  JsonField at(std::size_t index) const;
  std::vector<JsonField> items() const;
  /// Of a member that may be missing.
  std::vector<JsonField> items_of(const std::string& key) const;

  std::string text() const;
  bool boolean() const;
  double number(double least, double most) const;
  std::uint64_t whole(std::uint64_t least, std::uint64_t most) const;
  int integer(int least, int most) const;

  template <class Enum>
  Enum choice() const {
    const std::string word = text();
    try {
      return lockstep::parse<Enum>(word);
    } catch (const UsageError& error) {
      fail(error.what());
    }
  }

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  struct Document;

  JsonField(std::shared_ptr<const Document> document, const nlohmann::json& value,
            std::string path);
  [[noreturn]] void expected(const std::string& what) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace lockstep
