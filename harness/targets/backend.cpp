#include "harness/targets/backend.hpp"

namespace lockstep {
namespace {

// A backend without a row must not compile, even in a build where warnings are not errors.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

/// Returns nothing for a value past the last backend.
std::optional<BackendTraits> backend_row(Backend backend) {
  using Start = BackendTraits::Start;
  using MultiNode = BackendTraits::MultiNode;
  const std::string no_nvcc = "no GPU backend: this Lockstep was built where there was no nvcc";

  switch (backend) {
    case Backend::threads:
      return BackendTraits{.start = Start::threads, .default_training_target = "ring"};

    case Backend::processes:
      return BackendTraits{
          .spellings = {BackendSuffix{"@shm", TargetKind::kernel, TargetKind::kernel,
                                      "the same kernel, between processes"}},
          .multi_node = MultiNode::black_boxes_only};

    case Backend::mpi:
      return BackendTraits{
          .spellings = {BackendSuffix{"@mpi", TargetKind::schedule, TargetKind::schedule,
                                      "the same schedule, over MPI point-to-point"},
                        BackendPrefix{
                            "mpi", true, "the MPI library's own collectives", "mpi:LIB.so:SYMBOL",
                            "your function with the signature of MPI_Allreduce or MPI_Iallreduce",
                            TargetKind::function, "MPI_Iallreduce",
                            "the MPI library's non-blocking all-reduce"}},
          .worker = "lockstep-worker-",
          .start = Start::mpiexec,
          .multi_node = MultiNode::always,
          .link_probe = "MPI send and receive"};

    case Backend::nccl:
      return BackendTraits{
          .spellings = {BackendPrefix{
                            "nccl", false, "NCCL's own collectives", "nccl:LIB.so[:SYMBOL]",
                            "another NCCL, or your function with ncclAllReduce's signature"},
                        BackendSuffix{"@nccl", TargetKind::schedule, TargetKind::schedule,
                                      "the same schedule, over NCCL's send and receive"}},
          .worker = "lockstep-worker-cuda",
          .missing_worker_error = no_nvcc,
          .multi_node = MultiNode::always,
          .device = "cuda",
          .default_training_target = "nccl",
          .runs_on_gpus = true,
          .reads_nccl_settings = true,
          .load_timeout_factor = 2,
          // A GPU's start-up time varies too much, and the ranks keep deadlines of their own.
          .allows_short_timeout = false,
          .link_probe = "NCCL send and receive"};

    case Backend::cuda:
      return BackendTraits{
          .spellings = {BackendSuffix{"@cuda", TargetKind::kernel, TargetKind::plugin,
                                      "the same kernel, between GPUs"}},
          .worker = "lockstep-worker-cuda",
          .missing_worker_error = no_nvcc,
          .multi_node = MultiNode::black_boxes_only,
          .device = "cuda",
          .runs_on_gpus = true,
          .reads_nccl_settings = true,
          .load_timeout_factor = 2,
          .allows_short_timeout = false,
          .link_probe = "NCCL send and receive"};

    case Backend::sim:
      return BackendTraits{.spellings = {BackendSuffix{"@sim", TargetKind::kernel,
                                                       TargetKind::plugin, "the same kernel"}},
                           .worker = "lockstep-worker-sim",
                           .missing_worker_error =
                               "no simulated GPUs: this Lockstep was built where there was no nvcc",
                           .device = "sim",
                           .default_training_target = "auto@sim",
                           .runs_on_gpus = true,
                           .simulated = true,
                           .allows_short_timeout = false};

    case Backend::torch:
      return BackendTraits{
          .spellings = {BackendPrefix{"torch", false, "torch.distributed's own collectives"},
                        BackendPrefix{"py", true, "", "py:FILE.py:NAME",
                                      "your Python function that all-reduces a tensor"},
                        BackendPrefix{"hook", true, "", "hook:FILE.py:NAME",
                                      "your DDP communication hook", TargetKind::hook}},
          .worker = "lockstep-worker-python",
          .runs_in_python = true,
          .reads_nccl_settings = true};
  }
  return std::nullopt;
}

#pragma GCC diagnostic pop

const std::vector<BackendTraits>& backend_rows() {
  static const std::vector<BackendTraits> rows = [] {
    std::vector<BackendTraits> all;
    while (auto row = backend_row(static_cast<Backend>(all.size()))) all.push_back(*std::move(row));
    return all;
  }();
  return rows;
}

}  // namespace

const BackendTraits& traits_of(Backend backend) {
  return backend_rows().at(static_cast<std::size_t>(backend));
}

std::vector<Backend> all_backends() {
  std::vector<Backend> backends;
  for (std::size_t i = 0; i < backend_rows().size(); ++i)
    backends.push_back(static_cast<Backend>(i));
  return backends;
}

}  // namespace lockstep
