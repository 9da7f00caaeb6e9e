#pragma once

#include <functional>
#include <string>
#include <vector>

// Describes the command line as data, so that only one file has to include the parsing library.
namespace lockstep {

struct Flag {
  enum class Kind { toggle, value, pair, word, words };

  Kind kind;
  /// For example "--ranks" or "-b,--minbytes", or "TARGET" for a positional argument.
  std::string name;
  std::string placeholder;  ///< What the help shows in place of the value.
  std::string help;         ///< If it is empty, the help leaves the flag out.
  /// Receives all the values given, in order. A UsageError from it is reported with the flag's
  /// name.
  std::function<void(const std::vector<std::string>&)> take;
};

using Flags = std::vector<Flag>;
using Text = const std::string&;

Flags operator+(Flags flags, const Flags& more);

/// A single positional argument.
Flag word(const char* name, const char* help, std::string& into);
/// Any number of positional arguments.
Flag words(const char* name, const char* help, std::vector<std::string>& into);
Flag toggle(std::string name, std::string help, bool& on);
/// A flag with one value. If it is given more than once, `take` is called for each value in turn.
Flag value(std::string name, std::string placeholder, std::string help,
           std::function<void(const std::string&)> take);
/// A flag with comma-separated values. If it is given more than once, `take` receives all of them
/// as one list.
Flag list(std::string name, std::string placeholder, std::string help,
          std::function<void(const std::string&)> take);
/// A flag whose value is stored as it is, and must not be empty.
Flag text(std::string name, std::string placeholder, std::string help, std::string& into);

struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  std::string examples;
  std::function<int()> run;
  /// If it is set, it may take away words that are not for Lockstep, before the flags are parsed.
  std::function<void(std::vector<std::string>& arguments)> take_foreign_words{};
};

/// Runs the command that the arguments name, or prints help or the version.
int dispatch(const std::vector<Command>& commands, const std::string& about,
             const std::string& footer, std::vector<std::string> arguments);

}  // namespace lockstep
