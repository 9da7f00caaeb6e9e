#include "trainers/devices/task_device.hpp"

#include <array>
#include <numeric>

#include "collectives/reduce/reduce.hpp"
#include "trainers/devices/task.hpp"

namespace lockstep {
namespace {

using Kind = Task::Kind;

/// Makes a task that has one item for each element of `out`.
Task task_on(Kind kind, Tensor out, Tensor a = {}, Tensor b = {}, Tensor c = {}) {
  if (kind != Kind::convert && out.dtype != DType::f32 && out.dtype != DType::f64)
    throw std::logic_error("the trainers compute in f32 or f64, not " + name_of(out.dtype));
  const auto address = [](Tensor tensor) { return tensor.count() > 0 ? tensor.address : 0; };
  return {kind,       out.dtype,  out.count(), out.address, address(a),
          address(b), address(c), out.rows,    out.columns};
}

Task with_inner(Task task, std::size_t inner) {
  task.inner = inner;
  return task;
}

Task::Coefficients coefficients_of(const OptimizerSpec& spec, const Update& update) {
  if (spec.kind == OptimizerKind::sgd) {
    return {.lr = update.lr,
            .gradient_scale = update.gradient_scale,
            .l2_penalty = spec.weight_decay,
            .first_decay = spec.momentum,
            .first_gain = 1 - spec.dampening,
            .first_step = update.step == 1,
            .nesterov = spec.nesterov};
  }
  const bool decoupled = spec.kind == OptimizerKind::adamw;
  const auto step = static_cast<double>(update.step);
  return {.lr = update.lr / (1 - std::pow(spec.beta1, step)),
          .gradient_scale = update.gradient_scale,
          .l2_penalty = decoupled ? 0 : spec.weight_decay,
          .decay_factor = decoupled ? 1 - update.lr * spec.weight_decay : 1,
          .first_gain = 1 - spec.beta1,
          .second_decay = spec.beta2,
          .second_gain = 1 - spec.beta2,
          .bias_correction = std::sqrt(1 - std::pow(spec.beta2, step)),
          .eps = spec.eps};
}

}  // namespace

template <class Item>
Storage TaskDevice::send(std::span<const Item> items) {
  static_assert(sizeof(Item) == size_of(DType::f64));
  Storage sent = zeros(DType::f64, 1, items.size());
  memory().fill(sent->bytes(), std::as_bytes(items));
  return sent;
}

void TaskDevice::upload(Tensor to, std::span<const double> values) {
  std::vector<std::byte> bytes(to.bytes().size());
  convert(to.dtype, bytes, DType::f64, std::as_bytes(values));
  memory().fill(to.bytes(), bytes);
}

std::vector<double> TaskDevice::download(Tensor from) {
  std::vector<double> to(from.count());
  convert(DType::f64, std::as_writable_bytes(std::span(to)), from.dtype,
          memory().view(from.bytes()));
  return to;
}

double TaskDevice::total_of(Tensor parts) {
  const std::vector<double> values = download(parts);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void TaskDevice::clear(Tensor tensor) { memory().fill(tensor.bytes(), std::array{std::byte{0}}); }

void TaskDevice::copy(Tensor to, Tensor from) {
  if (to.count() != from.count()) throw std::logic_error("copy: the tensors differ in length");
  if (to.count() == 0) return;
  if (to.dtype == from.dtype) return memory().copy(to.bytes(), from.bytes());
  if (!is_training_type(from.dtype) || !is_training_type(to.dtype)) {
    throw std::logic_error("copy: cannot convert " + name_of(from.dtype) + " to " +
                           name_of(to.dtype));
  }
  Task task = task_on(Kind::convert, to, from);
  task.out_dtype = std::exchange(task.dtype, from.dtype);
  run(task);
}

void TaskDevice::add(Tensor to, Tensor from) {
  memory().reduce(to.dtype, Op::sum, to.bytes(), to.bytes(), from.bytes());
}

void TaskDevice::scale(Tensor tensor, double factor) {
  Task task = task_on(Kind::scale, tensor);
  task.factor = factor;
  run(task);
}

void TaskDevice::absolute(Tensor to, Tensor from) { run(task_on(Kind::absolute, to, from)); }

double TaskDevice::sum_of_squares(Tensor tensor) {
  const Storage parts = zeros(DType::f64, 1, tensor.count() / Task::squares_per_item + 1);
  Task task = with_inner(task_on(Kind::sum_squares, *parts, tensor), tensor.count());
  task.dtype = tensor.dtype;
  run(task);
  return total_of(*parts);
}

void TaskDevice::gather_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) {
  run(task_on(Kind::gather_rows, to, from, *send(rows)));
}

void TaskDevice::add_to_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) {
  const Storage places = send(rows);
  Task task = task_on(Kind::add_to_rows, to, from, *places);
  task.items = to.columns;
  task.rows = rows.size();
  run(task);
}

void TaskDevice::add_rows(Tensor to, Tensor from) {
  add_to_rows(to, from, std::vector<std::size_t>(from.rows));
}

void TaskDevice::linear(Tensor y, Tensor x, Tensor weight, Tensor bias) {
  run(with_inner(task_on(Kind::linear, y, x, weight, bias), x.columns));
}

void TaskDevice::linear_input_gradient(Tensor dx, Tensor dy, Tensor weight) {
  run(with_inner(task_on(Kind::input_gradient, dx, dy, weight), dy.columns));
}

void TaskDevice::add_linear_gradients(Tensor dweight, Tensor dbias, Tensor dy, Tensor x) {
  if (dy.rows > 0) run(with_inner(task_on(Kind::weight_gradient, dweight, dy, x), dy.rows));
  add_rows(dbias, dy);
}

void TaskDevice::activate(Activation activation, Tensor y) {
  run(task_on(activation == Activation::tanh   ? Kind::tanh
              : activation == Activation::relu ? Kind::relu
                                               : Kind::sigmoid,
              y));
}

void TaskDevice::activation_gradient(Activation activation, Tensor dy, Tensor y) {
  run(task_on(activation == Activation::tanh   ? Kind::tanh_gradient
              : activation == Activation::relu ? Kind::relu_gradient
                                               : Kind::sigmoid_gradient,
              dy, y));
}

double TaskDevice::loss_of(Task task, std::span<const double> weights) {
  const Storage sent = send(weights);
  const Storage losses = zeros(DType::f64, 1, task.rows);
  task.items = task.rows;
  task.b = sent->address;
  task.c = losses->address;
  run(task);
  return total_of(*losses);
}

double TaskDevice::squared_error(Tensor y, Tensor targets, std::span<const double> weights) {
  return loss_of(task_on(Kind::squared_error, y, targets), weights);
}

double TaskDevice::cross_entropy(Tensor y, std::span<const std::int64_t> labels,
                                 std::span<const double> weights) {
  return loss_of(task_on(Kind::cross_entropy, y, *send(labels)), weights);
}

void TaskDevice::update(const OptimizerSpec& optimizer, const Update& update) {
  Task task = task_on(optimizer.kind == OptimizerKind::sgd ? Kind::sgd : Kind::adam, update.weights,
                      update.gradient, update.first_moment, update.second_moment);
  task.coefficients = coefficients_of(optimizer, update);
  run(task);
}

}  // namespace lockstep
