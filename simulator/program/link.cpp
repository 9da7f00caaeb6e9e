// Reads a kernel's body, with its scopes and labels, and inlines the functions that it calls.

#include <fmt/format.h>

#include <boost/align/align_up.hpp>

#include "simulator/program/passes.hpp"
#include "simulator/program/statement.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

using ptx::Lexer;
using TokenKind = ptx::Token::Kind;

/// A branch whose label has not been found yet.
struct Jump {
  std::size_t pc;
  std::string_view label;
};

constexpr std::string_view return_label = "the end of the function";

class Linker {
 public:
  explicit Linker(const ptx::Module& module) : module_(module), builder_(module) {}

  Program link(std::string_view name, const ptx::Function& kernel) {
    KernelInfo& info = builder_.program.info;
    info.name = readable_name(name);
    builder_.program.name = full_name(name);
    if (kernel.max_block) info.max_threads = kernel.max_block->size();
    info.required_block = kernel.required_block;
    info.required_cluster = kernel.required_cluster;
    ProgramBuilder::Names parameters;
    for (const ptx::Variable& parameter : kernel.parameters) {
      const std::size_t at = boost::alignment::align_up(info.parameter_bytes, parameter.alignment);
      parameters[parameter.name] = {Symbol::Kind::memory, at, Space::parameter};
      info.parameters.push_back({at, parameter.bytes});
      info.parameter_bytes = at + parameter.bytes;
      if (info.parameter_bytes > max_parameter_bytes) {
        builder_.refuse(fmt::format("more than {} bytes of parameters", max_parameter_bytes));
      }
    }
    builder_.frame = {.scopes = {std::move(parameters)}, .is_kernel = true};
    read_body(kernel, -1);
    builder_.emit_unguarded({.op = Op::exit});
    return std::move(builder_.program);
  }

 private:
  /// What is known of the function whose body is being read.
  struct Body {
    Lexer lexer;
    std::int32_t call_site = -1;
    /// The latest entry in `Program::lines` for each file, line and column.
    std::map<std::array<std::uint64_t, 3>, std::int32_t> lines{};
    std::map<std::string_view, std::vector<std::string_view>> jump_tables{};
  };

  std::vector<Instruction>& code() { return builder_.program.code; }

  void read_body(const ptx::Function& function, std::int32_t call_site) {
    text_read_ += function.body->text.size();
    if (text_read_ > max_ptx_bytes) {
      builder_.refuse("a kernel that is this long with its calls inlined", "compile without -G");
    }
    Body body{Lexer(*function.body), call_site};
    for (const Jump& jump : read_scope(body)) {
      if (jump.label != return_label) builder_.refuse(fmt::format("the label '{}'", jump.label));
      code()[jump.pc].number = code().size();
    }
    if (!body.lexer.at(TokenKind::end)) body.lexer.fail("a statement");
  }

  /// Reads up to a closing brace, and returns the jumps to labels outside it.
  std::vector<Jump> read_scope(Body& body) {
    if (++depth_ > max_ptx_nesting) {
      builder_.refuse(
          fmt::format("recursion, or calls and scopes more than {} deep", max_ptx_nesting),
          "write it as a loop");
    }
    Lexer& lexer = body.lexer;
    builder_.frame.scopes.emplace_back();
    const std::size_t local_bytes = builder_.frame.local_bytes;
    std::map<std::string_view, std::size_t> labels;
    std::vector<Jump> jumps;
    while (!lexer.at(TokenKind::end) && !lexer.at("}")) {
      builder_.statement.ptx_line = lexer.peek().line;
      if (lexer.accept("{")) {
        std::ranges::copy(read_scope(body), std::back_inserter(jumps));
        lexer.expect("}");
      } else if (lexer.at(TokenKind::directive)) {
        read_directive(body);
      } else if (!lexer.accept(";")) {
        read_guard(lexer);
        const std::string_view word = lexer.take(TokenKind::name);
        if (!lexer.accept(":")) {
          read_instruction(body, word, jumps);
        } else if (lexer.accept(".branchtargets")) {
          body.jump_tables[word] = read_names(lexer, ";");
        } else {
          labels[word] = code().size();
        }
      }
    }
    std::erase_if(jumps, [&](const Jump& jump) {
      const auto label = labels.find(jump.label);
      if (label != labels.end()) code()[jump.pc].number = label->second;
      return label != labels.end();
    });
    builder_.frame.local_bytes = local_bytes;
    builder_.frame.scopes.pop_back();
    --depth_;
    return jumps;
  }

  static std::vector<std::string_view> read_names(Lexer& lexer, std::string_view closer) {
    std::vector<std::string_view> names;
    while (!lexer.accept(closer)) {
      if (!names.empty()) lexer.expect(",");
      names.push_back(lexer.take(TokenKind::name));
    }
    return names;
  }

  void read_directive(Body& body) {
    Lexer& lexer = body.lexer;
    if (lexer.accept(".loc")) {
      read_source_line(body);
    } else if (lexer.accept(".pragma") || lexer.accept(".callprototype") ||
               lexer.accept(".calltargets")) {
      lexer.take_until(";");
    } else {
      for (const ptx::Variable& variable : ptx::read_variables(lexer)) builder_.declare(variable);
    }
  }

  void read_source_line(Body& body) {
    Lexer& lexer = body.lexer;
    const auto read_place = [&] {
      std::array<std::uint64_t, 3> place{};
      for (std::uint64_t& number : place) number = ptx::read_count(lexer, UINT32_MAX);
      return place;
    };
    const auto add_line = [&](const std::array<std::uint64_t, 3>& place, std::int32_t caller) {
      const auto file = module_.files.find(place[0]);
      auto& lines = builder_.program.lines;
      lines.push_back({file == module_.files.end() ? "?" : file->second, place[1], caller});
      return body.lines[place] = static_cast<std::int32_t>(lines.size() - 1);
    };
    const auto place = read_place();
    std::int32_t caller = body.call_site;
    while (lexer.accept(",")) {
      if (lexer.accept("inlined_at")) {
        const auto outer = read_place();
        caller = body.lines.contains(outer) ? body.lines[outer] : add_line(outer, body.call_site);
      } else {
        lexer.expect("function_name");
        lexer.take();
        if (lexer.accept("+")) lexer.take();
      }
    }
    builder_.statement.source = add_line(place, caller);
  }

  void read_guard(Lexer& lexer) {
    Instruction& statement = builder_.statement;
    const bool is_guarded = lexer.accept("@");
    statement.guard_negated = is_guarded && lexer.accept("!");
    statement.guard = is_guarded ? named_register(lexer.take(TokenKind::name)) : spare_register;
  }

  Register named_register(std::string_view name) {
    return builder_.result({.kind = ptx::Operand::Kind::name, .name = name});
  }

  void read_instruction(Body& body, std::string_view opcode, std::vector<Jump>& jumps) {
    std::vector<std::string_view> qualifiers;
    while (body.lexer.at(TokenKind::directive))
      qualifiers.push_back(body.lexer.take().text.substr(1));
    const ptx::Passage operands = body.lexer.take_until(";");
    Statement statement(builder_, opcode, std::move(qualifiers), operands);
    const auto jump_to = [&](std::string_view label) {
      jumps.push_back({code().size(), label});
      builder_.emit({.op = Op::branch});
    };
    if (opcode == "bra" || opcode == "ret") {
      statement.take("uni");
      jump_to(opcode == "ret" ? return_label : statement.operands(1)[0].name);
    } else if (opcode == "brx") {
      statement.take_all();
      const auto index_and_table = statement.operands(2);
      const Register index = builder_.source(index_and_table[0]);
      under_guard([&] {
        std::uint64_t entry = 0;
        for (const std::string_view label : body.jump_tables[index_and_table[1].name]) {
          builder_.statement.guard =
              builder_.compute("setp.eq.u32", {index, builder_.constant(entry++)});
          jump_to(label);
        }
        builder_.emit_unguarded({.op = Op::trap});
      });
    } else if (opcode == "call") {
      under_guard([&] { read_call(Lexer(operands)); });
    } else {
      decode(statement, builder_);
    }
  }

  /// For a statement that becomes many instructions, branches round them all if its guard fails.
  template <class Emit>
  void under_guard(Emit emit) {
    Instruction& statement = builder_.statement;
    if (!statement.is_guarded()) return emit();
    const std::size_t skip = code().size();
    statement.guard_negated = !statement.guard_negated;
    builder_.emit({.op = Op::branch});
    statement.guard = spare_register;
    statement.guard_negated = false;
    emit();
    code()[skip].number = code().size();
  }

  void read_call(Lexer lexer) {
    const auto read_symbols = [&] {
      std::vector<Symbol> symbols;
      if (!lexer.accept("(")) return symbols;
      for (const std::string_view name : read_names(lexer, ")")) {
        const std::optional<Symbol> symbol = builder_.find(name);
        if (!symbol || symbol->space != Space::local) builder_.refuse("a call with registers");
        symbols.push_back(*symbol);
      }
      lexer.accept(",");
      return symbols;
    };
    const std::vector<Symbol> results = read_symbols();
    const std::string_view name = lexer.take(TokenKind::name);
    lexer.accept(",");
    const std::vector<Symbol> arguments = read_symbols();
    const auto found = module_.functions.find(name);
    if (found == module_.functions.end()) {
      builder_.refuse("a call through a pointer", "call the function by its name");
    }
    const ptx::Function& callee = found->second;
    if (results.size() != callee.results.size() || arguments.size() != callee.parameters.size()) {
      builder_.refuse(fmt::format("a call of {} with other parameters", readable_name(name)));
    }
    if (!callee.body) return call_runtime(name, results, arguments);

    ProgramBuilder::Names names;
    for (std::size_t i = 0; i < results.size(); ++i) names[callee.results[i].name] = results[i];
    for (std::size_t i = 0; i < arguments.size(); ++i)
      names[callee.parameters[i].name] = arguments[i];
    const std::int32_t call_site = builder_.statement.source;
    ProgramBuilder::Frame caller = std::move(builder_.frame);
    builder_.frame = {.scopes = {std::move(names)}, .local_bytes = caller.local_bytes};
    read_body(callee, call_site);
    builder_.frame = std::move(caller);
    builder_.statement.source = call_site;
  }

  void call_runtime(std::string_view name, const std::vector<Symbol>& results,
                    const std::vector<Symbol>& arguments) {
    const auto access = [&](Op op, const Symbol& parameter, std::uint8_t width) {
      return Instruction{.op = op,
                         .sources = {builder_.constant(parameter.value)},
                         .space = Space::local,
                         .width = width};
    };
    const auto argument = [&](std::size_t index, std::uint8_t width) {
      Instruction load = access(Op::load, arguments[index], width);
      load.results = {builder_.temporary()};
      builder_.emit(load);
      return load.results[0];
    };
    if (name == "vprintf" && arguments.size() == 2 && results.size() == 1) {
      const Register count = builder_.temporary();
      builder_.emit(
          {.op = Op::print, .results = {count}, .sources = {argument(0, 8), argument(1, 8)}});
      Instruction store = access(Op::store, results[0], 4);
      store.sources.push_back(count);
      builder_.emit(store);
    } else if (name == "__assertfail" && arguments.size() == 5) {
      builder_.emit(
          {.op = Op::failed_assert, .sources = {argument(0, 8), argument(1, 8), argument(2, 4)}});
    } else {
      builder_.refuse(fmt::format("a call of {}, which has no PTX", readable_name(name)),
                      "define it in the kernel's own source file, or check on real GPUs");
    }
  }

  const ptx::Module& module_;
  ProgramBuilder builder_;
  int depth_ = 0;
  std::size_t text_read_ = 0;
};

}  // namespace

Program link_kernel(const ptx::Module& module, std::string_view name) {
  const auto kernel = module.functions.find(name);
  if (kernel == module.functions.end() || !kernel->second.is_kernel || !kernel->second.body) {
    throw Refusal(
        fmt::format("the PTX has no kernel {}; compile it with -gencode "
                    "arch=compute_90,code=compute_90",
                    readable_name(name)));
  }
  Program program = Linker(module).link(name, kernel->second);
  order_code(program);
  find_polls(program);
  share_registers(program);
  return program;
}

}  // namespace lockstep::sim
