// Runs Lockstep from a GoogleTest test, in C++17 or later. Link the CMake target lockstep::gtest.
//
//   EXPECT_TRUE(lockstep::passes(my_allreduce));
//   EXPECT_TRUE(lockstep::passes("./plugin.so", {"--ranks", "2..4"}));
//
// The check runs in its own processes, so the test needs no mpirun and survives a hang or a crash.
// A check that could not run fails too. Under mpirun, each copy of the test runs the check.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#ifndef LOCKSTEP_PROGRAM
#define LOCKSTEP_PROGRAM "lockstep"
#endif

namespace lockstep {

/// Runs `lockstep check TARGET FLAGS...`. The result's message holds everything that it printed.
inline testing::AssertionResult passes(const std::string& target,
                                       std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {LOCKSTEP_PROGRAM, "check", target});
  std::vector<char*> words(flags.size() + 1);
  for (std::size_t i = 0; i < flags.size(); ++i) words[i] = flags[i].data();
  // Without this, under a launcher every copy but the first would leave the check to the first and
  // exit 0.
  std::string every_copy = "LOCKSTEP_EVERY_COPY=1";
  std::vector<char*> variables{every_copy.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) variables.push_back(*entry);
  variables.push_back(nullptr);
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return testing::AssertionFailure() << std::strerror(errno);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, ends[1], STDERR_FILENO);
  pid_t child = 0;
  const int error =
      ::posix_spawnp(&child, words[0], &files, nullptr, words.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&files);
  ::close(ends[1]);

  std::string printed = "\n";
  char block[4096];
  for (ssize_t length = 1; length > 0 || (length < 0 && errno == EINTR);) {
    length = ::read(ends[0], block, sizeof block);
    if (length > 0) printed.append(block, static_cast<std::size_t>(length));
  }
  ::close(ends[0]);
  if (error != 0)
    return testing::AssertionFailure() << "cannot run " << words[0] << ": " << std::strerror(error);
  int status = -1;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return testing::AssertionResult(status == 0) << printed;
}

/// Checks a function that a shared library exports. It must have the signature of MPI_Allreduce or
/// of ncclAllReduce.
template <class Result, class... Parameters>
testing::AssertionResult passes(Result (*function)(Parameters...),
                                std::vector<std::string> flags = {}) {
  static_assert(sizeof...(Parameters) == 6 || sizeof...(Parameters) == 7,
                "it must have the signature of MPI_Allreduce or of ncclAllReduce");
  Dl_info place{};
  const bool named =
      ::dladdr(reinterpret_cast<void*>(function), &place) != 0 && place.dli_sname != nullptr;
  void* library = named ? ::dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) {
    return testing::AssertionFailure() << "the function must be exported from a shared library, "
                                          "and the test must be position-independent";
  }
  ::dlclose(library);
  const std::string backend = sizeof...(Parameters) == 6 ? "mpi:" : "nccl:";
  return passes(backend + place.dli_fname + ":" + place.dli_sname, std::move(flags));
}

}  // namespace lockstep
