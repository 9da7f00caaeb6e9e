#pragma once

#include "trainers/devices/device.hpp"

namespace lockstep::gpu {

/// With a stream of its own, so that a Communicator's runs beside it. Its arithmetic is
/// `Arithmetic::portable`.
std::unique_ptr<Device> make_cuda_device(int device);

}  // namespace lockstep::gpu
