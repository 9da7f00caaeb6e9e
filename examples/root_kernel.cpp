// An example fused kernel. One rank reduces each piece, and the ranks take turns to be that rank.
//
//   c++ -shared -fPIC -Icollectives/include examples/root_kernel.cpp -o root.so
//   lockstep prove ./root.so
//   lockstep bench ./root.so@shm auto@shm
//
// The same source runs on GPUs if nvcc compiles it:
//
//   nvcc -x cu -arch=sm_90 -shared -Xcompiler -fPIC -cudart shared -Icollectives/include
//        examples/root_kernel.cpp -o root.so
//   lockstep check ./root.so@cuda

#include <lockstep/kernel.hpp>

using namespace lockstep::kernel;

template <class Policy>
LOCKSTEP_KERNEL void rotating_root(Policy& p) {
  for_each_piece(p, [&](Span piece, std::uint64_t round) {
    const int root = static_cast<int>(round % static_cast<std::uint64_t>(p.world()));
    p.copy(p.stage(p.rank(), 0), p.input() + piece.first, piece.count);
    barrier(p, 0, round);
    if (p.rank() == root) {
      p.reduce(
          1, [&](int) { return p.stage(root, 1); }, p.world(),
          [&](int rank) { return p.stage(rank, 0); }, piece.count);
    }
    barrier(p, 1, round);
    p.copy(p.output() + piece.first, p.stage(root, 1), piece.count);
  });
}

LOCKSTEP_DEFINE_KERNEL("rotating-root", rotating_root)
