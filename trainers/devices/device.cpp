#include "trainers/devices/device.hpp"

namespace lockstep {

Storage::Storage(Device& device, DType dtype, std::size_t rows, std::size_t columns)
    : device_(&device), tensor_{dtype, 0, rows, columns} {
  tensor_.address = device.allocate(tensor_.bytes().size());
  device.bytes_in_use_ += tensor_.bytes().size();
}

Storage& Storage::operator=(Storage&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(tensor_, other.tensor_);
  return *this;
}

Storage::~Storage() {
  if (device_ == nullptr) return;
  device_->bytes_in_use_ -= tensor_.bytes().size();
  device_->release(tensor_.address);
}

}  // namespace lockstep
