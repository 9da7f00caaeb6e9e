#pragma once

#include <cstddef>

// What libcudart gives our libcuda, and the functions of both that only refuse. Each returns one of
// CUDA's error numbers. This header needs none of CUDA's, whose declarations those would
// contradict.
namespace lockstep::sim {

int refuse_function(const char* name);
/// Finds the allocation that holds an address.
int find_range(const void* address, void** start, std::size_t* bytes);

}  // namespace lockstep::sim
