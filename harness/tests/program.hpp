#pragma once

#include "collectives/support/json_field.hpp"
#include "collectives/tests/scratch_folder.hpp"

namespace lockstep {

using Words = std::vector<std::string>;

/// Tests that run the built binary as a user would, each in a folder of its own. Every one of them
/// also checks that no process outlives the program.
class Program : public testing::Test {
 protected:
  struct Ended {
    int code;
    std::string out;
    std::string err;
  };

  Ended run(const Words& arguments);
  /// Runs the program with `--json`, after which `results()` returns what it wrote.
  Ended run_with_json(Words arguments);
  JsonField results() const { return JsonField::read(folder / "results.json"); }
  /// Returns the findings of the first target.
  std::vector<JsonField> findings() const { return results()["targets"].at(0)["findings"].items(); }

  /// A test that disturbs a run calls `start`, then `wait_until` the run has reached some point,
  /// and then `finish`.
  int start(const Words& arguments);
  static void wait_until(const std::function<bool()>& condition);
  std::string output_so_far(const char* stream = "stdout") const;
  Ended finish();

  /// The live processes of this test's runs, with their environments.
  std::map<int, std::string> processes() const;
  /// Returns the process id of a rank under Open MPI, or 0 if there is none.
  int worker(int rank) const;

  void TearDown() override;

  ScratchFolder folder;
  std::map<std::string, std::string> environment;  ///< These variables are added for each run.
  std::string binary = LOCKSTEP_BINARY_DIR "/bin/lockstep";
  bool kills_keeper = false;  ///< The workers must then notice by themselves that the run is over.
  std::string input = "/dev/null";  ///< The file on standard input.

 private:
  int pid_ = 0;
};

/// The path of a worker, plug-in or test library; empty if it was not built.
std::string built(const std::string& name);

/// Returns the path of a file in tests/samples.
std::string sample(const std::string& name);

#define LOCKSTEP_NEEDS(NAME) \
  if (built(NAME).empty()) GTEST_SKIP() << "not built here: " << (NAME)

/// Returns a folder of third-party files that are not part of the project, or an empty string if it
/// is not present.
std::string public_data(const std::string& name);

#define LOCKSTEP_NEEDS_PUBLIC(NAME) \
  if (public_data(NAME).empty())    \
  GTEST_SKIP() << "set LOCKSTEP_PUBLIC_DATA to a folder with " << (NAME)

}  // namespace lockstep
