#pragma once

#include <cstddef>

// The limits of a simulated GPU. Those that a real GPU has too are an H100's.
namespace lockstep::sim {

constexpr int max_gpus = 8;
constexpr int compute_capability = 90;
constexpr unsigned max_block_threads = 1024;
constexpr unsigned max_cluster_blocks = 16;
constexpr unsigned threads_per_multiprocessor = 2048;
constexpr unsigned blocks_per_multiprocessor = 32;
constexpr std::size_t default_shared_bytes = 48 << 10;  ///< For a block, unless its kernel asks.
constexpr std::size_t max_shared_bytes = 227 << 10;
constexpr std::size_t shared_bytes_per_multiprocessor = 228 << 10;
constexpr std::size_t max_parameter_bytes = 32764;

/// An H100 has this many multiprocessors, and so can hold this many times as many blocks.
constexpr unsigned resident_multiprocessors = 132;

constexpr std::size_t max_ptx_bytes = 256 << 20;  ///< For one source file, once decompressed.
constexpr int max_ptx_nesting = 64;               ///< For scopes, calls, loops and expressions.
constexpr std::size_t max_kernel_instructions = 1 << 20;  ///< Once all its calls are inlined.
constexpr std::size_t max_kernel_registers = 1 << 22;     ///< As declared, before they are shared.
constexpr std::size_t max_vector_elements = 8;
constexpr std::size_t max_variable_alignment = 1 << 16;
constexpr std::size_t max_local_bytes = 64 << 10;                ///< For one thread.
constexpr std::size_t gpu_memory_bytes = std::size_t{16} << 30;  ///< What one GPU can allocate.
constexpr std::size_t max_launch_threads = 1 << 26;
constexpr std::size_t max_launch_blocks = 1 << 21;
/// The host memory that a machine may use for the pages that were touched, their histories, and the
/// registers of its warps.
constexpr std::size_t max_host_bytes = std::size_t{6} << 30;

}  // namespace lockstep::sim
