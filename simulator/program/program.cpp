#include "simulator/program/program.hpp"

#include <fmt/format.h>

#include <boost/core/demangle.hpp>

namespace lockstep::sim {
namespace {

/// nvcc finds most of its own headers through "bin/..". Their lines mean little to a kernel's
/// author.
bool is_toolkit_header(std::string_view path) {
  return path.find("/bin/../") != path.npos || path.find("/include/cccl/") != path.npos ||
         path.starts_with("/usr/include/");
}

/// Removes the last bracketed part of a name that ends with one.
void drop_brackets(std::string& name, char opener, char closer) {
  if (!name.ends_with(closer)) return;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == closer) - static_cast<int>(name[at] == opener);
    if (depth == 0) return name.resize(at);
  }
}

}  // namespace

std::string Program::locate(const Instruction& instruction) const {
  constexpr std::size_t most_lines = 4;
  std::vector<std::string> places;
  for (std::int32_t index = instruction.source; index >= 0;) {
    const auto& [path, line, caller] = lines[static_cast<std::size_t>(index)];
    index = caller;
    if (line == 0 || (caller >= 0 && is_toolkit_header(path))) continue;
    std::string place = fmt::format("{}:{}", path.substr(path.rfind('/') + 1), line);
    if (!places.empty() && places.back() == place) continue;
    if (places.size() == most_lines) places.pop_back();
    places.push_back(std::move(place));
  }
  if (places.empty()) return fmt::format("PTX line {} in {}", instruction.ptx_line, info.name);
  return fmt::format("{} in {}", fmt::join(places, " from "), info.name);
}

std::string full_name(std::string_view mangled) {
  std::string name(mangled);
  if (name.starts_with("_Z")) name = boost::core::demangle(name.c_str());
  drop_brackets(name, '(', ')');
  if (name.starts_with("void ")) name.erase(0, 5);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (std::size_t at; (at = name.find(unnamed)) != name.npos;) name.erase(at, unnamed.size());
  return name;
}

std::string readable_name(std::string_view mangled) {
  constexpr std::size_t longest_arguments = 24;
  constexpr std::size_t longest = 80;
  const std::string full = full_name(mangled);
  std::string name = full;
  drop_brackets(name, '<', '>');
  const std::string arguments = full.substr(name.size());
  if (const std::size_t colon = name.rfind(':'); colon != name.npos) name.erase(0, colon + 1);
  return name.substr(0, longest) + (arguments.size() > longest_arguments ? "<...>" : arguments);
}

}  // namespace lockstep::sim
