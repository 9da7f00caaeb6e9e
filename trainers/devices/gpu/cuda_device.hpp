#pragma once

#include "trainers/devices/device.hpp"

namespace lockstep::gpu {

/// Makes a Device for a GPU. It has its own stream, so that a Communicator's stream can run
/// concurrently with it. Its arithmetic is `Arithmetic::portable`.
std::unique_ptr<Device> make_cuda_device(int device);

}  // namespace lockstep::gpu
