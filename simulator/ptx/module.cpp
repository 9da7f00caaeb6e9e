#include "simulator/ptx/module.hpp"

#include <fmt/format.h>

#include "simulator/ptx/operand.hpp"
#include "simulator/values/limits.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim::ptx {
namespace {

std::vector<Variable> read_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    parameters.push_back(read_variable(lexer));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

Dim3 read_dimensions(Lexer& lexer) {
  Dim3 dimensions;
  for (std::uint32_t* const length : {&dimensions.x, &dimensions.y, &dimensions.z}) {
    *length = static_cast<std::uint32_t>(read_count(lexer, 1 << 16));
    if (!lexer.accept(",")) break;
  }
  return dimensions;
}

void read_function(Lexer& lexer, Module& module) {
  Function function{.is_kernel = lexer.take().text == ".entry"};
  function.results = read_parameters(lexer);
  const std::string_view name = lexer.take(Token::Kind::name);
  function.parameters = read_parameters(lexer);
  while (lexer.at(Token::Kind::directive)) {
    if (lexer.accept(".maxntid")) {
      function.max_block = read_dimensions(lexer);
    } else if (lexer.accept(".reqntid")) {
      function.required_block = read_dimensions(lexer);
    } else if (lexer.accept(".reqnctapercluster")) {
      function.required_cluster = read_dimensions(lexer);
    } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnreg") ||
               lexer.accept(".maxclusterrank") || lexer.accept(".maxnctapersm")) {
      lexer.take(Token::Kind::number);
    } else if (lexer.accept(".pragma")) {
      lexer.take_until(";");
    } else if (!lexer.accept(".explicitcluster") && !lexer.accept(".noreturn")) {
      lexer.fail("a function's body");
    }
  }
  if (lexer.accept(";")) {
    module.functions.emplace(name, std::move(function));
    return;
  }
  lexer.expect("{");
  function.body = lexer.take_until("}");
  module.functions.insert_or_assign(name, std::move(function));
}

void read_file_name(Lexer& lexer, Module& module) {
  const std::uint64_t number = read_count(lexer, UINT32_MAX);
  const std::string_view quoted = lexer.take(Token::Kind::string);
  module.files[number] = quoted.substr(1, quoted.size() - 2);
  while (lexer.accept(",")) lexer.take(Token::Kind::number);
}

}  // namespace

Module::Module(std::string ptx) : text(std::move(ptx)) {
  if (text.size() > max_ptx_bytes) {
    throw Refusal(
        fmt::format("a source file has more than {} MiB of PTX; split it, or instantiate "
                    "fewer templates",
                    max_ptx_bytes >> 20));
  }
  Lexer lexer({text});
  while (!lexer.at(Token::Kind::end)) {
    const bool is_extern = lexer.accept(".extern");
    if (lexer.accept(".visible") || lexer.accept(".weak") || lexer.accept(".common")) continue;
    if (lexer.at(".entry") || lexer.at(".func")) {
      read_function(lexer, *this);
    } else if (is_space(lexer.peek().text)) {
      for (Variable& variable : read_variables(lexer)) {
        variable.is_extern = is_extern;
        if (!is_extern || !variables.contains(variable.name)) variables[variable.name] = variable;
      }
    } else if (lexer.accept(".file")) {
      read_file_name(lexer, *this);
    } else if (lexer.accept(".version")) {
      lexer.take(Token::Kind::number);
    } else if (lexer.accept(".target")) {
      do {
        lexer.take(Token::Kind::name);
      } while (lexer.accept(","));
    } else if (lexer.accept(".address_size")) {
      lexer.expect("64");
    } else if (lexer.accept(".section")) {
      lexer.take_until("{");
      lexer.take_until("}");
    } else if (lexer.accept(".pragma") || lexer.accept(".alias")) {
      lexer.take_until(";");
    } else {
      lexer.fail("a kernel, a function or a variable");
    }
  }
}

}  // namespace lockstep::sim::ptx
