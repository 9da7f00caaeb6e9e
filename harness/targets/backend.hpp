#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

// A backend is a way of running the ranks of a target. Each has one row in backend.cpp, and the
// supervisor and the commands read that row instead of asking which backend they have.
namespace lockstep {

enum class Backend { threads, processes, mpi, nccl, cuda, sim, torch };

/// What a target's code is. Every plug-in has the kind `plugin`, a black box, until a worker has
/// loaded it and found that it holds a schedule or a kernel.
enum class TargetKind { schedule, kernel, library, function, plugin, injected_fault, hook };

/// A suffix that moves a target onto the backend, as "@mpi" does in "ring@mpi".
struct BackendSuffix {
  std::string text;
  /// Which of the built-in targets take the suffix: the schedules or the kernels.
  TargetKind built_in_kind;
  /// What a user's shared library must hold to take the suffix. With `plugin`, the backend's worker
  /// loads the library and decides.
  TargetKind library_kind;
  /// What `lockstep list` says about each built-in target with the suffix.
  std::string summary;
};

/// A prefix that names the backend's own collectives when it stands alone, as "mpi" does, and a
/// user's code when a file follows it, as in "mpi:LIB.so:SYMBOL".
struct BackendPrefix {
  std::string text;
  /// Whether the name of a function must follow the file.
  bool needs_symbol;
  /// What `lockstep list` says about the prefix alone. Empty if it needs a file.
  std::string summary;
  /// How `lockstep list` shows the prefix with a file, and what it says about that. They are empty
  /// if it takes no file.
  std::string file_pattern{};
  std::string file_summary{};
  TargetKind symbol_kind = TargetKind::function;  ///< What the name after the file stands for.
  /// Another of the library's own functions, which may follow the prefix in place of a file.
  std::string other_function{};
  std::string other_summary{};
};

/// One row of the table of backends. The defaults describe ranks that work on host memory.
struct BackendTraits {
  enum class Start {
    threads,    ///< All ranks are threads of one worker process.
    processes,  ///< Each rank is a worker process, which Lockstep starts directly.
    mpiexec     ///< Each rank is an MPI process, which only a launcher can start.
  };
  enum class MultiNode { never, black_boxes_only, always };

  /// How the command line asks for the backend, in the order in which `lockstep list` shows them.
  std::vector<std::variant<BackendSuffix, BackendPrefix>> spellings{};

  /// The program that runs the ranks. If `start` is `mpiexec` there is one for each MPI library,
  /// whose flavour is appended to this name.
  std::string worker = "lockstep-worker";
  /// The error to give if the worker was not built. Empty if every build has it.
  std::string missing_worker_error{};
  Start start = Start::processes;
  /// Which targets may have their ranks placed on other machines by --launcher or --hostfile.
  MultiNode multi_node = MultiNode::never;

  /// Where the buffers live, under the name that `train --device` uses.
  std::string device = "cpu";
  /// The target that `train` chooses for this device. One row for each device names it.
  std::string default_training_target{};
  /// Whether the ranks run on this machine's GPUs, whose number, memory and speed then limit a run
  /// in place of the host's.
  bool runs_on_gpus = false;
  /// Whether those GPUs are simulated. Such a target is never timed.
  bool simulated = false;
  /// Whether each rank's code runs in a process of the user's Python, which its worker drives.
  bool runs_in_python = false;
  /// Whether NCCL's environment variables affect the run, so that a saved case must record them.
  bool reads_nccl_settings = false;

  /// How long loading a target may take, as a multiple of --launch-timeout.
  double load_timeout_factor = 1;
  /// Whether calls take so even a time that a known hang may be rerun with a shortened timeout.
  bool allows_short_timeout = true;
  /// What `bench` times to find the bandwidth of the link, as its results name it.
  std::string link_probe = "memory copy";
};

const BackendTraits& traits_of(Backend backend);
std::vector<Backend> all_backends();

}  // namespace lockstep
