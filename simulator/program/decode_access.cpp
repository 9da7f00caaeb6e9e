// Decodes the instructions that touch memory.

#include <fmt/format.h>

#include "simulator/program/statement.hpp"

namespace lockstep::sim {
namespace {

/// Takes the qualifiers that loads, stores and atomics share, and returns the elements' type.
ptx::Type take_access(Statement& statement, Instruction& access) {
  access.space = statement.take_space();
  Ordering& ordering = access.ordering;
  const bool both = statement.take("acq_rel");
  ordering.acquires = both || statement.take("acquire");
  ordering.releases = both || statement.take("release");
  const bool relaxed = statement.take("relaxed") || statement.take("volatile");
  ordering.strong = relaxed || ordering.acquires || ordering.releases || access.op == Op::atomic;
  ordering.scope =
      statement.take_scope().value_or(access.op == Op::atomic ? Scope::gpu : Scope::system);
  ordering.non_coherent = statement.take("nc") || statement.opcode() == "ldu";
  ordering.uncached = statement.take("cv") || statement.take("cg");
  statement.take("weak");
  statement.take("mmio");
  statement.take_cache_hints();

  access.elements = statement.take_one<std::uint8_t>({{"v2", 2}, {"v4", 4}, {"v8", 8}}).value_or(1);
  const ptx::Type type = statement.take_type();
  access.width = type.bytes;
  access.is_signed = type.is_signed();
  if (type.bytes == 16) {
    if (access.elements > 1 || access.op == Op::atomic) statement.refuse();
    access.width = 8;
    access.elements = 2;
    ordering.indivisible = ordering.strong;
  }
  if (access.bytes() > 32) statement.refuse();
  return type;
}

template <class Registers>
void add_elements(const Statement& statement, const Instruction& access, Registers& to,
                  const std::vector<Register>& elements) {
  if (elements.size() != access.elements) statement.refuse();
  to.insert(to.end(), elements.begin(), elements.end());
}

void decode_load(Statement& statement, ProgramBuilder& builder) {
  Instruction load{.op = Op::load};
  take_access(statement, load);
  const auto operands = statement.operands(2);
  builder.set_address(load, operands[1]);
  add_elements(statement, load, load.results, builder.results(operands[0]));
  builder.emit(std::move(load));
}

void decode_store(Statement& statement, ProgramBuilder& builder) {
  Instruction store{.op = Op::store};
  const ptx::Type type = take_access(statement, store);
  const auto operands = statement.operands(2);
  builder.set_address(store, operands[0]);
  add_elements(statement, store, store.sources, builder.sources(operands[1], type.float_bits()));
  builder.emit(std::move(store));
}

void take_operation(Statement& statement, Instruction& atomic, const ptx::Type& type) {
  using enum Variant;
  statement.take("noftz");
  atomic.variant = statement
                       .take_one<Variant>({{"exch", exchange},
                                           {"cas", compare_exchange},
                                           {"inc", increment},
                                           {"dec", decrement}})
                       .value_or(computed);
  if (atomic.variant == computed) {
    const std::string_view add = type.name.find('f') == std::string_view::npos ? "add" : "add.rn";
    const auto operation = statement.take_one<std::string_view>({{"add", add},
                                                                 {"min", "min"},
                                                                 {"max", "max"},
                                                                 {"and", "and"},
                                                                 {"or", "or"},
                                                                 {"xor", "xor"}});
    atomic.arithmetic = statement.require(
        find_arithmetic(fmt::format("{}.{}", statement.require(operation), type.name)));
    if (operation == add && type.name == "f32") atomic.variant = add_f32;
  }
}

void decode_atomic(Statement& statement, ProgramBuilder& builder) {
  Instruction atomic{.op = Op::atomic};
  const ptx::Type type = take_access(statement, atomic);
  take_operation(statement, atomic, type);
  const bool compares = atomic.variant == Variant::compare_exchange;
  if (compares && atomic.elements > 1) statement.refuse();
  const std::size_t address = statement.opcode() == "atom" ? 1 : 0;
  const auto operands = statement.operands(address + (compares ? 3 : 2));
  builder.set_address(atomic, operands[address]);
  for (std::size_t i = address + 1; i < operands.size(); ++i) {
    add_elements(statement, atomic, atomic.sources,
                 builder.sources(operands[i], type.float_bits()));
  }
  if (address == 1) add_elements(statement, atomic, atomic.results, builder.results(operands[0]));
  builder.emit(std::move(atomic));
}

/// An mbarrier object is a word of shared memory, and each operation on it is an atomic one.
void decode_mbarrier(Statement& statement, ProgramBuilder& builder) {
  using enum Variant;
  if (statement.take("inval")) return;
  Instruction atomic{.op = Op::atomic, .space = statement.take_space(), .width = 8};
  atomic.variant = statement.require(statement.take_one<Variant>({{"init", barrier_init},
                                                                  {"arrive", barrier_arrive},
                                                                  {"arrive_drop", barrier_drop},
                                                                  {"expect_tx", barrier_expect},
                                                                  {"complete_tx", barrier_complete},
                                                                  {"test_wait", barrier_test},
                                                                  {"try_wait", barrier_test}}));
  if (atomic.variant == barrier_arrive && statement.take("expect_tx")) {
    atomic.variant = barrier_expect_and_arrive;
  }
  const bool tests = atomic.variant == barrier_test;
  const bool has_result = atomic.variant != barrier_init && atomic.variant != barrier_expect &&
                          atomic.variant != barrier_complete;
  if (tests && statement.take("parity")) atomic.variant = barrier_test_parity;
  const bool orders = !statement.take("relaxed") && has_result;
  statement.take(tests ? "acquire" : "release");
  statement.take("noComplete");
  statement.take("b64");
  atomic.ordering = {.strong = true,
                     .acquires = orders && tests,
                     .releases = orders && !tests,
                     .scope = statement.take_scope().value_or(Scope::block)};
  const std::size_t address = has_result ? 1 : 0;
  const auto operands = statement.operands(tests ? 3 : 2, tests ? 4 : address + 2);
  builder.set_address(atomic, operands[address]);
  atomic.sources.push_back(operands.size() > address + 1 ? builder.source(operands[address + 1])
                                                         : builder.constant(1));
  if (has_result) atomic.results = {builder.result(operands[0])};
  builder.emit(std::move(atomic));
}

Register address_in_register(ptx::Operand operand, ProgramBuilder& builder) {
  if (operand.kind == ptx::Operand::Kind::address) operand.kind = ptx::Operand::Kind::name;
  return builder.source(operand);
}

/// Decodes the copies of one dimension. Those of tensors have qualifiers that are left over.
void decode_bulk_copy(Statement& statement, ProgramBuilder& builder) {
  if (statement.take("prefetch")) return;
  Instruction copy{.op = Op::start_copy, .space = Space::shared, .width = 4, .is_bulk = true};
  if (statement.take("reduce")) {
    copy.ordering = {.strong = true, .scope = statement.take_scope().value_or(Scope::system)};
    statement.take("relaxed");
    const ptx::Type type = statement.take_type();
    copy.width = type.bytes;
    take_operation(statement, copy, type);
  }
  copy.elements = static_cast<std::uint8_t>(16 / copy.width);
  const bool signals = statement.take("mbarrier::complete_tx::bytes");
  if (statement.take("global") && signals) copy.space = Space::global;
  if (!signals && !statement.take("bulk_group")) statement.refuse();
  while (statement.take_space() == Space::shared) {
  }
  if (copy.width < 2 || copy.width > 8) statement.refuse();
  for (const ptx::Operand& operand : statement.operands(signals ? 4 : 3)) {
    copy.sources.push_back(address_in_register(operand, builder));
  }
  builder.emit(std::move(copy));
}

void decode_async_copy(Statement& statement, ProgramBuilder& builder) {
  if (!statement.take("async")) statement.refuse();
  const bool is_bulk = statement.take("bulk");
  const bool awaits_all = statement.take("wait_all");
  if (awaits_all || statement.take("commit_group")) {
    statement.operands(0);
    builder.emit({.op = Op::commit_copies, .is_bulk = is_bulk});
    if (awaits_all) builder.emit({.op = Op::await_copies});
    return;
  }
  if (statement.take("wait_group")) {
    const Variant variant = statement.take("read") ? Variant::reads_only : Variant::none;
    builder.emit({.op = Op::await_copies,
                  .variant = variant,
                  .number = statement.operands(1)[0].literal.bits,
                  .is_bulk = is_bulk});
    return;
  }
  statement.take_cache_hints();
  if (is_bulk) return decode_bulk_copy(statement, builder);
  if (!statement.take("global") || statement.take_space() != Space::shared) statement.refuse();
  const auto operands = statement.operands(3, 4);
  const std::uint64_t bytes = operands[2].literal.bits;
  if (bytes != 4 && bytes != 8 && bytes != 16) statement.refuse();
  Register bytes_read = builder.source(operands.back());
  // A predicate here, in place of a size, says that nothing is to be read.
  if (const auto last = builder.find(operands.back().name); last && last->bytes == 1) {
    bytes_read =
        builder.compute("selp.b32", {builder.constant(0), builder.constant(bytes), bytes_read});
  }
  builder.emit({.op = Op::start_copy,
                .sources = {address_in_register(operands[0], builder),
                            address_in_register(operands[1], builder), bytes_read},
                .space = Space::global,
                .width = 4,
                .elements = static_cast<std::uint8_t>(bytes / 4)});
}

}  // namespace

bool decode_access(Statement& statement, ProgramBuilder& builder) {
  static const std::map<std::string_view, void (*)(Statement&, ProgramBuilder&)> decoders{
      {"ld", decode_load},      {"ldu", decode_load},   {"st", decode_store},
      {"atom", decode_atomic},  {"red", decode_atomic}, {"mbarrier", decode_mbarrier},
      {"cp", decode_async_copy}};
  const auto decoder = decoders.find(statement.opcode());
  if (decoder != decoders.end()) decoder->second(statement, builder);
  return decoder != decoders.end();
}

}  // namespace lockstep::sim
