#pragma once

#include <memory>
#include <vector>

#include "trainers/job/job.hpp"

// The interface between the trainers and the hardware. Only a Device reads or writes a Tensor's
// elements.
namespace lockstep {

/// A view of a row-major matrix in a device's memory.
struct Tensor {
  DType dtype = DType::f64;
  std::uintptr_t address = 0;
  std::size_t rows = 0;
  std::size_t columns = 0;

  std::size_t count() const { return rows * columns; }
  Tensor view(std::size_t offset, std::size_t new_rows, std::size_t new_columns) const {
    return {dtype, address + offset * size_of(dtype), new_rows, new_columns};
  }
  Tensor part(std::size_t offset, std::size_t length) const { return view(offset, 1, length); }
  /// The tensor's bytes. They may be passed only to a Communicator that works on this device's
  /// memory.
  Bytes bytes() const { return {reinterpret_cast<std::byte*>(address), count() * size_of(dtype)}; }
};

/// The arguments of one optimizer step on one parameter, or on a part of it.
struct Update {
  Tensor weights;
  Tensor gradient;
  /// Adam's first moment, or SGD's momentum buffer. Empty for SGD without momentum.
  Tensor first_moment;
  Tensor second_moment;  ///< Empty for SGD.
  double lr;
  double gradient_scale;  ///< The factor that gradient clipping applies.
  std::uint64_t step;     ///< Counts this parameter's updates, starting at 1.
};

/// The memory and arithmetic that training needs. The results for one row must not depend on the
/// other rows in its batch, not even in the last bit. Replicas then differ from a single process
/// only in their order of summation, whose effect has a known bound.
class Device {
 public:
  /// Owns a tensor's memory. A default-constructed Storage owns nothing.
  class Storage {
   public:
    Storage() = default;
    Storage(Device& device, DType dtype, std::size_t rows, std::size_t columns);
    Storage(Storage&& other) noexcept { *this = std::move(other); }
    Storage& operator=(Storage&& other) noexcept;
    ~Storage();

    const Tensor& operator*() const { return tensor_; }
    const Tensor* operator->() const { return &tensor_; }
    explicit operator bool() const { return device_ != nullptr; }

   private:
    Device* device_ = nullptr;
    Tensor tensor_;
  };

  virtual ~Device() = default;

  Storage zeros(DType dtype, std::size_t rows, std::size_t columns) {
    return {*this, dtype, rows, columns};
  }
  std::size_t bytes_in_use() const { return bytes_in_use_; }

  /// Returns an event that completes after all the work queued so far, for a Communicator to wait
  /// on. Returns null on a device that never queues work.
  virtual std::shared_ptr<void> mark() { return nullptr; }
  /// Waits until all queued work has completed.
  virtual void finish() {}

  virtual void upload(Tensor to, std::span<const double> values) = 0;
  virtual std::vector<double> download(Tensor from) = 0;
  virtual void clear(Tensor tensor) = 0;
  /// Copies the elements, and converts them if the types differ.
  virtual void copy(Tensor to, Tensor from) = 0;
  virtual void add(Tensor to, Tensor from) = 0;
  virtual void scale(Tensor tensor, double factor) = 0;
  virtual void absolute(Tensor to, Tensor from) = 0;
  virtual double sum_of_squares(Tensor tensor) = 0;

  /// Row i of `to` becomes row `rows[i]` of `from`.
  virtual void gather_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) = 0;
  /// Row i of `from` is added to row `rows[i]` of `to`.
  virtual void add_to_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) = 0;

  /// y = x weight' + bias
  virtual void linear(Tensor y, Tensor x, Tensor weight, Tensor bias) = 0;
  /// dx = dy weight
  virtual void linear_input_gradient(Tensor dx, Tensor dy, Tensor weight) = 0;
  /// dweight += dy' x, and dbias += the column sums of dy
  virtual void add_linear_gradients(Tensor dweight, Tensor dbias, Tensor dy, Tensor x) = 0;
  virtual void activate(Activation activation, Tensor y) = 0;
  /// Backpropagates `dy`, in place, through the activation whose output was `y`.
  virtual void activation_gradient(Activation activation, Tensor dy, Tensor y) = 0;

  /// Both loss functions return the weighted sum of the rows' losses, and overwrite `y` with the
  /// gradient of that sum.
  virtual double squared_error(Tensor y, Tensor targets, std::span<const double> weights) = 0;
  virtual double cross_entropy(Tensor y, std::span<const std::int64_t> labels,
                               std::span<const double> weights) = 0;

  virtual void update(const OptimizerSpec& optimizer, const Update& update) = 0;

 protected:
  /// Returns the address of `bytes` zeroed bytes.
  virtual std::uintptr_t allocate(std::size_t bytes) = 0;
  virtual void release(std::uintptr_t address) = 0;

 private:
  std::size_t bytes_in_use_ = 0;
};

using Storage = Device::Storage;

/// `native` uses Eigen's matrix products and the C library's functions. `portable` is slower, but
/// gives exactly the same bits as a GPU.
enum class Arithmetic { native, portable };

std::unique_ptr<Device> make_host_device(Arithmetic arithmetic = Arithmetic::native);

}  // namespace lockstep
