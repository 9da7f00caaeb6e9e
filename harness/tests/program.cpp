#include "harness/tests/program.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "collectives/support/files.hpp"
#include "collectives/support/leading_number.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {

namespace fs = std::filesystem;

std::string built(const std::string& name) {
  for (const char* place : {"/lib/lockstep/", "/examples/", "/harness/", "/"}) {
    std::string path = std::string(LOCKSTEP_BINARY_DIR).append(place).append(name);
    if (fs::exists(path)) return path;
  }
  return "";
}

std::string sample(const std::string& name) {
  return LOCKSTEP_SOURCE_DIR "/harness/tests/samples/" + name;
}

std::string public_data(const std::string& name) {
  const char* given = std::getenv("LOCKSTEP_PUBLIC_DATA");
  const fs::path folder = fs::path(given ? given : LOCKSTEP_SOURCE_DIR "/../shared/public") / name;
  return fs::is_directory(folder) ? folder.string() : "";
}

int Program::start(const Words& arguments) {
  Words words{binary};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  folder.write("stdout", "");
  folder.write("stderr", "");
  pid_ = ::fork();
  if (pid_ != 0) return pid_;
  ::setenv("LOCKSTEP_TEST", folder.path().c_str(), 1);
  for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
  ::dup2(::open(input.c_str(), O_RDONLY), STDIN_FILENO);
  ::dup2(::open((folder / "stdout").c_str(), O_WRONLY), STDOUT_FILENO);
  ::dup2(::open((folder / "stderr").c_str(), O_WRONLY), STDERR_FILENO);
  if (::chdir(folder.path().c_str()) == 0) ::execv(pointers[0], pointers.data());
  ::_exit(127);
}

std::string Program::output_so_far(const char* stream) const {
  return read_file(folder / stream, 1 << 26);
}

Program::Ended Program::finish() {
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  // If the program was killed outright, its keeper needs a moment to clean up.
  if (WIFSIGNALED(status) || kills_keeper) wait_until([&] { return processes().empty(); });
  EXPECT_EQ(processes().size(), 0) << "processes were left behind";
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), output_so_far(),
          output_so_far("stderr")};
}

Program::Ended Program::run(const Words& arguments) {
  start(arguments);
  return finish();
}

Program::Ended Program::run_with_json(Words arguments) {
  fs::remove(folder / "results.json");
  arguments.insert(arguments.end(), {"--json", "results.json"});
  return run(arguments);
}

void Program::wait_until(const std::function<bool()>& condition) {
  for (const Stopwatch watch; !condition();
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (watch.seconds() > 120) throw std::runtime_error("what the test waits for never happened");
  }
}

std::map<int, std::string> Program::processes() const {
  std::map<int, std::string> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const int pid = leading_number(entry.path().filename().c_str());
    std::string variables;
    std::ifstream file(entry.path() / "environ");
    for (std::string variable; pid > 0 && std::getline(file, variable, '\0');)
      variables += variable + "\n";
    if (variables.find("LOCKSTEP_TEST=" + folder.path() + "\n") != std::string::npos)
      found[pid] = variables;
  }
  return found;
}

int Program::worker(int rank) const {
  for (const auto& [pid, variables] : processes()) {
    if (variables.find("\nPMIX_RANK=" + std::to_string(rank) + "\n") != std::string::npos)
      return pid;
  }
  return 0;
}

void Program::TearDown() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  finish();
}

}  // namespace lockstep
