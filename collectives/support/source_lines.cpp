#include "collectives/support/source_lines.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include <fmt/core.h>

#include "collectives/support/shared_library.hpp"
#include "collectives/support/text.hpp"

namespace lockstep {
namespace {

/// Only the file's own debug information is read. libdw's usual search may ask a server for it.
int find_no_other_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                       GElf_Word, char**) {
  return -1;
}

/// Returns null if the file cannot be read. Each file is opened once, and stays open.
Dwfl_Module* debug_information_of(const std::string& path) {
  static const Dwfl_Callbacks callbacks{.find_elf = nullptr,
                                        .find_debuginfo = find_no_other_file,
                                        .section_address = dwfl_offline_section_address,
                                        .debuginfo_path = nullptr};
  static auto& opened = *new std::map<std::string, std::pair<Dwfl*, Dwfl_Module*>>;
  auto& [session, module] = opened[path];
  if (session != nullptr) return module;
  session = dwfl_begin(&callbacks);
  module = dwfl_report_elf(session, path.c_str(), path.c_str(), -1, 0, false);
  dwfl_report_end(session, nullptr, nullptr);
  return module;
}

struct SourceFrame {
  std::string function;
  std::string file;
  int line = 0;

  std::string text(const CodeAddress& address) const {
    const auto base_name = [](const std::string& path) {
      return std::filesystem::path(path).filename().string();
    };
    const std::string name = function.empty() ? fmt::format("{:#x}", address.offset) : function;
    return printable(line > 0 ? fmt::format("{} at {}:{}", name, base_name(file), line)
                              : fmt::format("{} in {}", name, base_name(address.file.data())));
  }
};

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

/// Returns the place from which this inlined function was called.
SourceFrame caller_of(Dwarf_Die* inlined, Dwarf_Die* unit) {
  Dwarf_Attribute attribute;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
      dwarf_getsrcfiles(unit, &files, nullptr) != 0)
    return {};
  return {"", text_or_empty(dwarf_filesrc(files, file, nullptr, nullptr)), static_cast<int>(line)};
}

std::vector<SourceFrame> frames_at(const CodeAddress& address) {
  std::vector<SourceFrame> frames(1);
  Dwfl_Module* module = debug_information_of(address.file.data());
  if (module == nullptr) return frames;
  if (Dwfl_Line* row = dwfl_module_getsrc(module, address.offset))
    frames[0].file =
        text_or_empty(dwfl_lineinfo(row, nullptr, &frames[0].line, nullptr, nullptr, nullptr));

  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address.offset, &bias);
  Dwarf_Die* innermost = nullptr;
  Dwarf_Die* scopes = nullptr;
  // The first search finds the innermost scope, and the second all the scopes that it was put in.
  const int count = unit != nullptr && dwarf_getscopes(unit, address.offset - bias, &innermost) > 0
                        ? dwarf_getscopes_die(innermost, &scopes)
                        : 0;
  for (int i = 0; i < count; ++i) {
    if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
    frames.back().function = text_or_empty(dwarf_diename(&scopes[i]));
    frames.push_back(caller_of(&scopes[i], unit));
  }
  std::free(innermost);
  std::free(scopes);
  frames.back().function =
      demangled_name(text_or_empty(dwfl_module_addrname(module, address.offset)));
  return frames;
}

}  // namespace

CodeAddress locate_code(const void* instruction) {
  CodeAddress address;
  Dl_info where{};
  if (::dladdr(instruction, &where) == 0 || where.dli_fname == nullptr) return address;
  std::strncpy(address.file.data(), where.dli_fname, address.file.size() - 1);
  address.offset = reinterpret_cast<std::uintptr_t>(instruction) -
                   reinterpret_cast<std::uintptr_t>(where.dli_fbase);
  return address;
}

CodeAddress locate_call(const void* return_address) {
  return return_address == nullptr ? CodeAddress{}
                                   : locate_code(static_cast<const char*>(return_address) - 1);
}

std::vector<std::string> source_lines(const CodeAddress& address) {
  std::vector<std::string> lines;
  for (const SourceFrame& frame : frames_at(address)) lines.push_back(frame.text(address));
  return lines;
}

std::string source_line(const CodeAddress& address) {
  const std::vector<SourceFrame> frames = frames_at(address);
  const auto own = std::ranges::find_if(
      frames, [](const SourceFrame& frame) { return !frame.file.starts_with("/usr/include/"); });
  return (own != frames.end() ? *own : frames.back()).text(address);
}

}  // namespace lockstep
