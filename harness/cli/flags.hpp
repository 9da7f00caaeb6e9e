#pragma once

#include <functional>
#include <string>
#include <vector>

// A command line as data, so that only one file needs the parsing library.
namespace lockstep {

struct Flag {
  enum class Kind { toggle, value, pair, word, words };

  Kind kind;
  std::string name;         ///< "--ranks", "-b,--minbytes", or "TARGET" for words with no flag.
  std::string placeholder;  ///< What help shows for the value.
  std::string help;
  /// Gets all values, in order. A UsageError from it is put down to this flag.
  std::function<void(const std::vector<std::string>&)> take;
};

using Flags = std::vector<Flag>;
using Text = const std::string&;

Flags operator+(Flags flags, const Flags& more);

/// One word with no flag before it, and any number of them.
Flag word(const char* name, const char* help, std::string& into);
Flag words(const char* name, const char* help, std::vector<std::string>& into);
Flag toggle(std::string name, std::string help, bool& on);
/// If given more than once, each value is taken in turn.
Flag value(std::string name, std::string placeholder, std::string help,
           std::function<void(const std::string&)> take);
/// Values with commas. If given more than once, they are joined.
Flag list(std::string name, std::string placeholder, std::string help,
          std::function<void(const std::string&)> take);
Flag text(std::string name, std::string placeholder, std::string help, std::string& into);

struct Command {
  std::string name;
  std::string summary;
  std::vector<Flag> flags;
  std::string examples;
  std::function<int()> run;
};

/// Runs the command that the arguments name, or prints help or the version.
int dispatch(const std::vector<Command>& commands, const std::string& about,
             const std::string& footer, const std::vector<std::string>& arguments);

}  // namespace lockstep
