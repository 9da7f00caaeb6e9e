#pragma once

#include "collectives/support/files.hpp"
#include "collectives/support/text.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {

/// These tests run the targets for real GPUs on the simulator and a stand-in for NCCL. They are not
/// evidence that those work on a real GPU.
class StandIn : public Program {
 protected:
  void SetUp() override {
    LOCKSTEP_NEEDS("stand-in/bin/lockstep");
    binary = built("stand-in/bin/lockstep");
    environment["STAND_IN_LOG"] = folder.write("nccl.log", "");
  }

  static std::string planted(const std::string& name) {
    return "nccl:" + built("stand-in/lib/lockstep/planted-nccl.so") + ":" + name;
  }

  /// Runs a short benchmark of one size, with `--json`.
  Ended bench(Words words, const std::string& size = "1K") {
    words.insert(words.begin(), "bench");
    words.insert(words.end(),
                 {"-b", size, "-e", size, "-N", "1", "-n", "2", "--link-bandwidth", "1GB/s"});
    return run_with_json(words);
  }

  /// Returns the lines that rank 0's NCCL has logged since this was last called.
  Words take_log() {
    const std::string text = read_file(folder / "nccl.log", 1 << 26);
    folder.write("nccl.log", "");
    return split(text, '\n');
  }
};

}  // namespace lockstep
