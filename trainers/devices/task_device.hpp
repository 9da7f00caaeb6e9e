#pragma once

#include "collectives/core/memory.hpp"
#include "trainers/devices/device.hpp"

namespace lockstep {

struct Task;

/// A Device that turns each operation into tasks, on any kind of Memory. A subclass has only to
/// allocate memory and run the tasks.
class TaskDevice : public Device {
 public:
  void upload(Tensor to, std::span<const double> values) override;
  std::vector<double> download(Tensor from) override;
  void clear(Tensor tensor) override;
  void copy(Tensor to, Tensor from) override;
  void add(Tensor to, Tensor from) override;
  void scale(Tensor tensor, double factor) override;
  void absolute(Tensor to, Tensor from) override;
  double sum_of_squares(Tensor tensor) override;
  void gather_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) override;
  void add_to_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) override;
  void linear(Tensor y, Tensor x, Tensor weight, Tensor bias) override;
  void linear_input_gradient(Tensor dx, Tensor dy, Tensor weight) override;
  void add_linear_gradients(Tensor dweight, Tensor dbias, Tensor dy, Tensor x) override;
  void activate(Activation activation, Tensor y) override;
  void activation_gradient(Activation activation, Tensor dy, Tensor y) override;
  double squared_error(Tensor y, Tensor targets, std::span<const double> weights) override;
  double cross_entropy(Tensor y, std::span<const std::int64_t> labels,
                       std::span<const double> weights) override;
  void update(const OptimizerSpec& optimizer, const Update& update) override;

 protected:
  virtual Memory& memory() = 0;
  virtual void run(const Task& task) = 0;
  /// Adds each row of `from` to the one row of `to`.
  void add_rows(Tensor to, Tensor from);

 private:
  /// Copies an array of 8-byte items from the host to the device.
  template <class Item>
  Storage send(std::span<const Item> items);
  double loss_of(Task task, std::span<const double> weights);
  double total_of(Tensor parts);
};

}  // namespace lockstep
