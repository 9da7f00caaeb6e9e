#pragma once

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "simulator/machine/machine.hpp"

namespace lockstep::sim {

/// A machine with one host, one stream on each GPU, and peer access between all of them.
class Rig {
 public:
  explicit Rig(const Conditions& conditions = {}, int gpus = 1)
      : machine(gpus, 1, [this](std::string_view text) { printed += text; }) {
    machine.restart(conditions);
    for (int gpu = 0; gpu < gpus; ++gpu) {
      streams_.push_back(machine.create_stream(0, gpu));
      for (int peer = 0; peer < gpus; ++peer) {
        if (peer != gpu) machine.allow_peer_access(0, gpu, peer, true);
      }
    }
  }

  void load(std::string_view ptx) { module = machine.load_module(0, ptx); }

  template <class T>
  Address upload(const std::vector<T>& values, int gpu = 0) {
    const Address address = machine.allocate(0, gpu, values.size() * sizeof(T));
    if (!machine.poke(0, address, std::as_bytes(std::span(values)))) throw std::bad_alloc();
    return address;
  }

  Address zeros(std::size_t words, int gpu = 0) { return upload(std::vector<int>(words), gpu); }

  template <class T = int>
  std::vector<T> download(Address address, std::size_t count) {
    std::vector<T> values(count);
    if (!machine.peek(0, address, std::as_writable_bytes(std::span(values)))) {
      throw std::out_of_range("the test read outside its allocation");
    }
    return values;
  }

  /// Queues a kernel of the last module. `shape` gives all but the kernel and its parameters.
  template <class... Arguments>
  void launch_on(int gpu, std::string_view name, Launch shape, const Arguments&... arguments) {
    shape.kernel = machine.load_kernel(module, name);
    const KernelInfo& info = machine.info_of(shape.kernel);
    shape.parameters.resize(info.parameter_bytes);
    std::size_t next = 0;
    [[maybe_unused]] const auto pass = [&](const auto& argument) {
      const KernelInfo::Parameter parameter = info.parameters.at(next++);
      if (parameter.bytes != sizeof argument) throw std::invalid_argument("a parameter's size");
      std::memcpy(shape.parameters.data() + parameter.offset, &argument, sizeof argument);
    };
    (pass(arguments), ...);
    if (next != info.parameters.size()) throw std::invalid_argument("too few parameters");
    queued_.push_back(machine.enqueue(streams_.at(static_cast<std::size_t>(gpu)), shape));
  }

  template <class... Arguments>
  void launch(std::string_view name, const Launch& shape, const Arguments&... arguments) {
    launch_on(0, name, shape, arguments...);
  }

  void copy_on(int gpu, Address to, Address from, std::size_t bytes) {
    queued_.push_back(machine.enqueue(streams_.at(static_cast<std::size_t>(gpu)),
                                      Copy{.to = to, .from = from, .bytes = bytes}));
  }

  /// Runs all that was queued, and returns why it stopped.
  Machine::Halt run(std::uint64_t budget = 1'000'000'000) {
    for (const Ticket ticket : queued_) {
      if (machine.has_finished(ticket)) continue;
      const Machine::Halt halt = machine.run({&ticket, 1}, budget);
      if (halt != Machine::Halt::awaited) return halt;
    }
    for (const Ticket ticket : queued_) machine.observe(0, ticket);
    queued_.clear();
    return Machine::Halt::awaited;
  }

  /// Runs all that was queued, and returns what went wrong. Whatever stopped the machine is last.
  std::vector<Incident> finish() {
    const Machine::Halt halt = run();
    std::vector<Incident> incidents = machine.take_report().incidents;
    if (halt == Machine::Halt::stuck) {
      incidents.push_back(machine.describe_deadlock());
    } else if (halt == Machine::Halt::failed) {
      incidents.push_back(machine.failure().value());
    } else if (halt != Machine::Halt::awaited) {
      throw std::runtime_error("the run neither ended nor was found to be stuck");
    }
    return incidents;
  }

  std::string printed;
  Machine machine;
  ModuleId module = 0;

 private:
  std::vector<StreamId> streams_;
  std::vector<Ticket> queued_;
};

inline std::string whole_file(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline Launch blocks_of(std::uint32_t blocks, std::uint32_t threads) {
  return {.grid = {blocks}, .block = {threads}};
}

/// Returns every line of the incidents, which is an empty text if there were none.
inline std::string text_of(const std::vector<Incident>& incidents) {
  std::string text;
  for (const Incident& incident : incidents) {
    text += incident.message + '\n';
    for (const std::string& note : incident.notes) text += "  " + note + '\n';
  }
  return text;
}

constexpr std::string_view ptx_preamble = ".version 8.6\n.target sm_90\n.address_size 64\n";

}  // namespace lockstep::sim
