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
  /// Reads a file of up to 64 MiB, nested up to 32 levels deep. Comments are allowed, but repeated
  /// keys are not.
  static JsonField read(const std::string& path);
  static JsonField parse(std::string_view text, const std::string& source);

  /// Returns a required member, and throws if it is missing or null.
  JsonField operator[](const std::string& key) const;
  /// Returns an optional member, or nothing if it is missing or null.
  std::optional<JsonField> find(const std::string& key) const;
  std::vector<std::string> keys() const;
  /// Throws if the object has a key outside `allowed`, because a misspelt key would otherwise be
  /// silently ignored. Keys for remarks ("comment", "description", "name", "note", or any that
  /// starts with _ or $) are always allowed.
  void allow_only(const std::vector<std::string>& allowed) const;

  bool is_null() const;
  bool is_text() const;
  bool is_list() const;
  std::size_t size() const;
  JsonField at(std::size_t index) const;
  std::vector<JsonField> items() const;
  /// Returns the items of the list named `key`, or no items if that member is missing.
  std::vector<JsonField> items_of(const std::string& key) const;

  std::string text() const;
  bool boolean() const;
  double number(double min, double max) const;
  std::uint64_t whole(std::uint64_t min, std::uint64_t max) const;
  int integer(int min, int max) const;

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
