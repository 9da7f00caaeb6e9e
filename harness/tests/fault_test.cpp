// These tests disturb a run from outside. The target must never be blamed for that, and no process
// or file may be left behind.

#include <unistd.h>

#include <csignal>
#include <thread>

#include "harness/tests/program.hpp"
#include "harness/tests/servers.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Faults : public Program {
 protected:
  void SetUp() override { LOCKSTEP_NEEDS("lockstep-worker-openmpi"); }

  /// Starts a check, and waits until its ranks are at work.
  int start_check(const std::string& target, const char* time = "4s") {
    const int pid = start({"check", target, "--ranks", "2", "--dtype", "f32", "--time", time,
                           "--timeout", "1s", "--launch-timeout", "8s", "--json", "results.json"});
    wait_until([&] {
      return named(target == "mpi" ? "lockstep-worker-openmpi" : "lockstep-worker").size() == 2;
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
    launch_folder_ = arguments_of(await("lockstep-keeper")).at(1);
    return pid;
  }

  /// Returns a process of this program. On a slow machine, the check may be between two launches.
  int await(const std::string& program) const {
    std::vector<int> found;
    wait_until([&] { return !(found = named(program)).empty(); });
    return found.at(0);
  }

  std::vector<int> named(const std::string& program) const {
    std::vector<int> found;
    for (const auto& [pid, variables] : processes()) {
      if (fs::path(arguments_of(pid)[0]).filename() == program) found.push_back(pid);
    }
    return found;
  }

  static Words arguments_of(int pid) {
    std::ifstream file("/proc/" + std::to_string(pid) + "/cmdline");
    return split(std::string(std::istreambuf_iterator(file), {}), '\0');
  }

  /// The run may pass if it was able to continue, or exit 3, but it must report no finding.
  void expect_no_blame(const std::string& what) {
    const Ended ended = finish();
    EXPECT_THAT(ended.code, testing::AnyOf(0, 3)) << what << ended.out << ended.err;
    EXPECT_THAT(findings(), testing::IsEmpty()) << what << ended.out;
    EXPECT_FALSE(fs::exists(launch_folder_)) << what;
  }

  std::string launch_folder_;
};

TEST_F(Faults, AWorkerOrItsLauncherIsKilledOrStopped) {
  for (const auto& [target, victim, signal] :
       {std::tuple{"mpi", "lockstep-worker-openmpi", SIGKILL},
        {"mpi", "lockstep-worker-openmpi", SIGTERM},
        {"mpi", "lockstep-worker-openmpi", SIGSTOP},
        {"mpi", "mpiexec", SIGKILL},
        {"mpi", "mpiexec", SIGSTOP},
        {"mpi", "lockstep-keeper", SIGKILL},
        {"auto@shm", "lockstep-worker", SIGKILL},
        {"auto@shm", "lockstep-worker", SIGSTOP}}) {
    kills_keeper = victim == std::string("lockstep-keeper");
    start_check(target, "2s");
    ::kill(await(victim), signal);
    expect_no_blame(std::string(victim) + " got " + std::to_string(signal) + "\n");
  }
}

TEST_F(Faults, TheSupervisorIsStoppedForLongerThanTheTimeout) {
  const int pid = start_check("mpi");
  ::kill(pid, SIGSTOP);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  ::kill(pid, SIGCONT);
  expect_no_blame("");
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "pass");
}

TEST_F(Faults, CtrlCKeepsWhatRan) {
  ::kill(start_check("auto@shm", "1h"), SIGINT);
  EXPECT_EQ(finish().code, 128 + SIGINT);
  EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
  EXPECT_GT(results()["targets"].at(0)["cases"].whole(0, UINT64_MAX), 0);
  EXPECT_FALSE(fs::exists(launch_folder_));
}

TEST_F(Faults, OnAFullDiskTheResultsGoElsewhere) {
  environment["TMPDIR"] = folder.path();
  const Ended ended = run({"check", "ring", "--cases", "20", "--json", "/dev/full"});
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.err, HasSubstr("No space left"));
  const std::string kept = split(ended.err.substr(ended.err.find("are in ") + 7), '\n')[0];
  EXPECT_EQ(JsonField::read(kept)["kind"].text(), "check");
}

TEST_F(Faults, TwoJobsRunAtOnceAndWriteOneWholeFile) {
  const Words arguments{"check",   "ring@mpi", "auto@shm",
                        "--ranks", "3",        "--cases",
                        "300",     "--json",   folder / "results.json"};
  Words other = arguments;
  other.insert(other.begin(), binary);
  Tool second(other);
  EXPECT_EQ(run(arguments).code, 0);
  EXPECT_EQ(second.wait(), 0) << second.output();
  EXPECT_EQ(results()["targets"].size(), 2);
}

}  // namespace
}  // namespace lockstep
