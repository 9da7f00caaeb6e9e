// A library that is built for one GPU alone, and so holds no PTX.

__global__ void nothing() {}

extern "C" int use_cuda() {
  nothing<<<1, 1>>>();
  return cudaGetLastError();
}
