#include "collectives/support/shared_library.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>

#include <fmt/core.h>

#include <cstring>
#include "collectives/support/files.hpp"
#include "collectives/support/names.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string missing_file_message(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  std::vector<std::string> libraries;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    if (entry.path().extension() == ".so") libraries.push_back(entry.path().stem());
  }
  std::string message = fmt::format("there is no library '{}'", path);
  // Compare only the file names, because a long shared folder would make any two paths look alike.
  if (const std::string meant = near_miss(fs::path(path).stem().string(), libraries);
      !meant.empty())
    message += fmt::format("; did you mean '{}.so'?", (folder / meant).string());
  return message;
}

template <class T>
std::vector<T> read_array(std::ifstream& file, std::uint64_t offset, std::uint64_t bytes) {
  constexpr std::uint64_t max_bytes = 1 << 28;
  std::vector<T> items(std::min(bytes, max_bytes) / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()),
            static_cast<std::streamsize>(items.size() * sizeof(T)));
  return file ? items : std::vector<T>{};
}

}  // namespace

DynamicSymbols::DynamicSymbols(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_array<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr)));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return;
  const auto sections =
      read_array<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum * sizeof(ElfW(Shdr)));
  for (const auto& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    const auto& strings = sections[section.sh_link];
    auto names = read_array<char>(file, strings.sh_offset, strings.sh_size);
    names.push_back('\0');
    for (const auto& symbol : read_array<ElfW(Sym)>(file, section.sh_offset, section.sh_size)) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_name >= names.size()) continue;
      if (symbol.st_shndx == SHN_UNDEF) {
        imported.emplace_back(&names[symbol.st_name]);
      } else if (type == STT_FUNC || type == STT_GNU_IFUNC) {
        defined.emplace_back(&names[symbol.st_name]);
      }
    }
  }
}

std::string demangled_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return symbol;
  const std::string signature = demangled.get();
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  const std::size_t start = signature.starts_with(unnamed) ? unnamed.size() : 0;
  return signature.substr(start, signature.find('(', start) - start);
}

SharedLibrary::SharedLibrary(const std::string& path) : path_(path) {
  std::error_code ignored;
  const bool here = fs::exists(path, ignored);
  // Given a bare file name, dlopen searches the library path but not the working directory.
  const std::string located = here ? fs::absolute(path).string() : path;
  handle_ = dlopen(located.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  const std::string reason = dlerror();
  if (!here && reason.starts_with(path + ": cannot open")) {
    throw UsageError(missing_file_message(path));
  }
  if (contains(DynamicSymbols(located).imported, "__asan_init") &&
      dlsym(RTLD_DEFAULT, "__asan_init") == nullptr) {
    throw UsageError(
        fmt::format("'{}' was built with AddressSanitizer, but the loader finds no runtime for it. "
                    "Link it with "
                    "-fsanitize=address too. With Clang, also add -shared-libasan and a -Wl,-rpath "
                    "to that runtime",
                    path));
  }
  throw UsageError(fmt::format(
      "cannot load '{}': {}. It must be a shared library (-shared -fPIC), linked with all it uses",
      path, reason));
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::string SharedLibrary::file() const {
  link_map* loaded = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : path_;
}

std::map<std::string, std::string> dependencies_alone(const std::string& path) {
  Dl_info loader{};
  std::array<int, 2> ends{};
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ||
      pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw EnvironmentError("cannot ask the loader about " + path);
  }
  // This works as ldd does. With --list, the loader prints lines of the form "NAME => FILE
  // (ADDRESS)", and runs none of the library's code.
  const Descriptor listing(ends[0]);
  std::array<std::string, 3> words{loader.dli_fname, "--list", fs::absolute(path)};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  if (error != 0) throw EnvironmentError("cannot run " + words[0]);
  const std::string text = read_file(fmt::format("/proc/self/fd/{}", listing.get()), 1 << 20);
  waitpid(child, nullptr, 0);

  std::map<std::string, std::string> found;
  for (const std::string& line : split(text, '\n')) {
    const std::size_t arrow = line.find(" => ");
    const std::size_t address = line.rfind(" (0x");
    if (arrow != std::string::npos && address != std::string::npos && address > arrow + 4)
      found[line.substr(1, arrow - 1)] = line.substr(arrow + 4, address - arrow - 4);
  }
  return found;
}

void* SharedLibrary::function(const std::string& name) const {
  // Search only the library's own functions. dlsym would also find those of its dependencies, and
  // Lockstep could then check MPI's all-reduce instead of the user's.
  std::vector<std::string> names;
  std::vector<std::string> matches;
  for (const std::string& symbol : DynamicSymbols(file()).defined) {
    if (symbol == name) return find(name.c_str());
    const std::string plain = demangled_name(symbol);
    if (plain == name) matches.push_back(symbol);
    if (!plain.starts_with('_') && plain.find("std::") == std::string::npos) names.push_back(plain);
  }
  if (matches.size() == 1) return find(matches[0].c_str());
  if (matches.size() > 1) {
    throw UsageError(
        fmt::format("'{}' is overloaded in {}; name one of {}", name, path_, joined(matches)));
  }
  std::sort(names.begin(), names.end());
  throw UsageError(fmt::format("{}: {}{}", path_, unknown_word("function", name, names),
                               names.empty() ? "; the library exports none" : ""));
}

std::vector<std::string> preloaded_libraries() {
  const char* variable = std::getenv("LD_PRELOAD");
  std::string entries = variable != nullptr ? variable : "";
  std::replace(entries.begin(), entries.end(), ' ', ':');  // The loader takes either separator.
  std::vector<std::string> files;
  for (const std::string& entry : split(entries, ':')) {
    if (entry.empty()) continue;
    void* handle = dlopen(entry.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    link_map* loaded = nullptr;
    if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0) {
      throw UsageError(fmt::format(
          "LD_PRELOAD names '{}', but the loader did not load it, so it would not be tested. Give "
          "the full path of a shared library, with no spaces or colons in it",
          entry));
    }
    files.emplace_back(loaded->l_name);
  }
  return files;
}

}  // namespace lockstep
