#include "simulator/tests/fuzzing/readers.hpp"

#include "simulator/ptx/fatbin.hpp"
#include "simulator/tests/rig.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep::sim {
namespace {

/// Also runs the kernel for a moment, since the interpreter trusts what the reader has accepted.
void try_kernel(std::string_view ptx, std::string_view name) {
  Rig rig({.seed = ptx.size()});
  rig.load(ptx);
  Launch launch{.kernel = rig.machine.load_kernel(rig.module, name), .grid = {2}, .block = {33}};
  const KernelInfo& info = rig.machine.info_of(launch.kernel);
  if (info.static_shared_bytes > default_shared_bytes) return;
  launch.cluster = {2};
  launch.dynamic_shared_bytes = 256;
  launch.parameters.resize(info.parameter_bytes, std::byte{1});
  const Address memory = rig.zeros(1024);
  for (const auto [offset, bytes] : info.parameters) {
    if (bytes == sizeof memory) std::memcpy(&launch.parameters.at(offset), &memory, bytes);
  }
  const Ticket ticket = rig.machine.enqueue(rig.machine.create_stream(0, 0), launch);
  if (rig.machine.run({&ticket, 1}, 20'000) == Machine::Halt::stuck)
    rig.machine.describe_deadlock();
  rig.machine.take_report();
}

void read_ptx(std::string_view ptx) {
  constexpr std::string_view entry = ".entry ";
  const std::size_t at = ptx.rfind(entry);
  const std::string_view rest = at == std::string_view::npos ? "" : ptx.substr(at + entry.size());
  try_kernel(ptx, rest.substr(0, rest.find_first_of("( \n")));
}

}  // namespace

void read_or_refuse(const std::string& reader, std::string_view bytes) {
  try {
    if (reader == "ptx") return read_ptx(bytes);
    if (reader != "fatbin") throw std::invalid_argument("there is no reader " + reader);
    ptx_in(std::as_bytes(std::span(bytes)));
  } catch (const Refusal&) {
    return;
  }
}

}  // namespace lockstep::sim
