#include "harness/cli/flags.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "collectives/support/names.hpp"
#include "harness/targets/installation.hpp"

namespace lockstep {
namespace {

using Values = std::vector<std::string>;

CLI::Option* declare(CLI::App& app, const Flag& flag) {
  if (flag.kind == Flag::Kind::toggle) return app.add_flag(flag.name, flag.help);
  CLI::Option* option = app.add_option(flag.name, CLI::callback_t(), flag.help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->type_name(flag.placeholder);
  if (flag.help.empty()) option->group("");
  if (flag.kind == Flag::Kind::pair) option->type_size(2);
  if (flag.kind == Flag::Kind::words)
    option->expected(0, CLI::detail::expected_max_vector_size)->allow_extra_args();
  return option;
}

/// Returns the name that messages use for a flag, such as "--minbytes" for "-b,--minbytes".
std::string main_name(const Flag& flag) {
  const Values names = split(flag.name, ',');
  return names[names.size() > 1 && !names[0].starts_with("--") ? 1 : 0];
}

/// Throws UsageError for the first flag that CLI11 has left over. CLI11 itself would say only that
/// it was not expected, and suggest nothing.
void refuse_unknown_flags(const Command& command, const CLI::App& parsed) {
  Values long_names{"--help"};
  for (const Flag& flag : command.flags) {
    for (const std::string& name : split(flag.name, ',')) {
      if (name.starts_with("--")) long_names.push_back(name);
    }
  }
  for (const std::string& argument : parsed.remaining()) {
    if (argument == "--") return;
    const std::string name = argument.substr(0, argument.find('='));
    if (name.size() < 2 || name[0] != '-') continue;
    const std::string hint = did_you_mean(name, long_names);
    throw UsageError(fmt::format("{} has no flag '{}'{}", command.name, name,
                                 hint.empty() ? "; --help lists them" : hint));
  }
}

/// Throws UsageError for a flag without its value. At the end of the line CLI11 reports that, as
/// `parse_error`. Anywhere else it takes the next flag for the value.
void refuse_missing_values(const Command& command, const CLI::App& parsed, const Values& arguments,
                           const std::string& parse_error) {
  const auto is_next_flag = [&](const std::string& given) {
    return given.starts_with("--") && contains(arguments, given);
  };
  for (const Flag& flag : command.flags) {
    if (flag.kind != Flag::Kind::value && flag.kind != Flag::Kind::pair) continue;
    const std::string name = main_name(flag);
    const Values& values = parsed.get_option(name)->results();
    if (parse_error.starts_with(name + ":") ||
        std::any_of(values.begin(), values.end(), is_next_flag))
      throw UsageError(fmt::format("{0} needs a value: {0} {1}", name, flag.placeholder));
  }
}

}  // namespace

Flags operator+(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

Flag word(const char* name, const char* help, std::string& into) {
  return {Flag::Kind::word, name, "", help, [&into](const Values& values) {
            if (values.size() > 1)
              throw UsageError(fmt::format("expected one, but '{}' follows it", values[1]));
            into = values[0];
          }};
}

Flag words(const char* name, const char* help, std::vector<std::string>& into) {
  return {Flag::Kind::words, name, "", help, [&into](const Values& values) { into = values; }};
}

Flag toggle(std::string name, std::string help, bool& on) {
  return {Flag::Kind::toggle, std::move(name), "", std::move(help),
          [&on](const Values& values) { on = CLI::detail::to_flag_value(values.back()) > 0; }};
}

Flag value(std::string name, std::string placeholder, std::string help,
           std::function<void(const std::string&)> take) {
  return {Flag::Kind::value, std::move(name), std::move(placeholder), std::move(help),
          [take = std::move(take)](const Values& values) {
            std::for_each(values.begin(), values.end(), take);
          }};
}

Flag list(std::string name, std::string placeholder, std::string help,
          std::function<void(const std::string&)> take) {
  return {Flag::Kind::value, std::move(name), std::move(placeholder), std::move(help),
          [take = std::move(take)](const Values& values) { take(joined(values, ",")); }};
}

Flag text(std::string name, std::string placeholder, std::string help, std::string& into) {
  return value(std::move(name), std::move(placeholder), std::move(help),
               [&into](const std::string& given) {
                 if (given.empty()) throw UsageError("the value is empty");
                 into = given;
               });
}

int dispatch(const std::vector<Command>& commands, const std::string& about,
             const std::string& footer, Values arguments) {
  CLI::App app(about, "lockstep");
  app.set_version_flag("--version", std::string("lockstep ") + version())
      ->description("Print the version");
  app.footer(footer)->get_formatter()->column_width(28);
  Values names;
  for (const Command& command : commands) {
    CLI::App* sub =
        app.add_subcommand(command.name, command.summary)->footer("Examples:\n" + command.examples);
    for (const Flag& flag : command.flags) declare(*sub, flag);
    names.push_back(command.name);
  }

  const std::string first = arguments.empty() ? "" : arguments[0];
  const auto command = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& c) { return c.name == first; });
  if (arguments.empty())
    throw UsageError("name a command: " + joined(names) + ". `lockstep --help` shows examples");
  if (first == "help") {
    return dispatch(commands, about, footer,
                    arguments.size() > 1 ? Values{arguments[1], "--help"} : Values{"--help"});
  }
  if (command == commands.end() && first != "--help" && first != "-h" && first != "--version") {
    throw UsageError(first.starts_with('-') ? unknown_word("flag", first, {"--help", "--version"})
                                            : unknown_word("command", first, names));
  }

  if (command != commands.end() && command->take_foreign_words)
    command->take_foreign_words(arguments);

  const auto refuse_wrong_flags = [&](const std::string& parse_error) {
    if (command == commands.end()) return;
    refuse_unknown_flags(*command, *app.get_subcommand(first));
    refuse_missing_values(*command, *app.get_subcommand(first), arguments, parse_error);
  };
  try {
    app.require_subcommand(0, 1)->parse(Values(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& done) {
    refuse_wrong_flags("");
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    refuse_wrong_flags(error.what());
    throw UsageError(fmt::format("{}; see `lockstep {} --help`", error.what(), first));
  }
  refuse_wrong_flags("");
  for (const Flag& flag : command->flags) {
    const Values& values = app.get_subcommand(first)->get_option(main_name(flag))->results();
    try {
      if (!values.empty()) flag.take(values);
    } catch (const UsageError& error) {
      throw UsageError(main_name(flag) + ": " + error.what());
    } catch (const std::invalid_argument&) {
      throw UsageError(main_name(flag) + " takes no value");
    }
  }
  return command->run();
}

}  // namespace lockstep
