#pragma once

#include <cmath>
#include <utility>

#include "trainers/devices/portable_math.hpp"

// The trainers' arithmetic, written once for both the host and GPUs. A task consists of many
// independent items, and `perform` computes one item.
namespace lockstep {

struct Task {
  enum class Kind {
    scale,
    absolute,
    convert,
    sum_squares,
    gather_rows,
    add_to_rows,
    linear,
    input_gradient,
    weight_gradient,
    tanh,
    relu,
    sigmoid,
    tanh_gradient,
    relu_gradient,
    sigmoid_gradient,
    squared_error,
    cross_entropy,
    sgd,
    adam
  };
  static constexpr std::size_t kinds = static_cast<std::size_t>(Kind::adam) + 1;
  static constexpr std::size_t squares_per_item = 1024;

  /// The coefficients of one optimizer step, which are computed on the host.
  struct Coefficients {
    double lr, gradient_scale, l2_penalty, decay_factor;
    double first_decay, first_gain, second_decay, second_gain, bias_correction, eps;
    bool first_step, nesterov;
  };

  Kind kind;
  DType dtype;  ///< f32 or f64, except for `convert`, where it is the type of the source.
  std::size_t items;
  // These are device addresses. Every kind writes `out`; what the others hold depends on the kind.
  std::uintptr_t out = 0, a = 0, b = 0, c = 0;
  std::size_t rows = 0, columns = 0, inner = 0;
  double factor = 0;
  DType out_dtype = DType::f64;
  bool portable = true;
  Coefficients coefficients{};
};

template <class T>
LOCKSTEP_ANYWHERE T* at(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

#ifdef __CUDA_ARCH__
#define LOCKSTEP_FUNCTION(NAME, TASK, X) T(portable::NAME(X))
#else
#define LOCKSTEP_FUNCTION(NAME, TASK, X) ((TASK).portable ? T(portable::NAME(X)) : std::NAME(X))
#endif

LOCKSTEP_ANYWHERE void convert_item(const Task& task, std::size_t i) {
  const double value = task.dtype == DType::f64   ? at<double>(task.a)[i]
                       : task.dtype == DType::f32 ? at<float>(task.a)[i]
                       : task.dtype == DType::f16 ? widen(at<Half>(task.a)[i])
                                                  : widen(at<BFloat16>(task.a)[i]);
  const auto single = static_cast<float>(value);
  if (task.out_dtype == DType::f64) at<double>(task.out)[i] = value;
  if (task.out_dtype == DType::f32) at<float>(task.out)[i] = single;
  if (task.out_dtype == DType::f16) at<Half>(task.out)[i] = narrow<Half>(single);
  if (task.out_dtype == DType::bf16) at<BFloat16>(task.out)[i] = narrow<BFloat16>(single);
}

template <class T>
LOCKSTEP_ANYWHERE T dot(const T* x, std::size_t x_step, const T* y, std::size_t y_step,
                        std::size_t count) {
  T sum = 0;
  for (std::size_t k = 0; k < count; ++k) sum += x[k * x_step] * y[k * y_step];
  return sum;
}

/// In both loss tasks an item is a row. `a` holds the targets or labels, `b` holds each row's
/// weight, and `c` receives each row's loss.
template <class T>
LOCKSTEP_ANYWHERE void squared_error_item(const Task& task, std::size_t row) {
  const double weight = at<double>(task.b)[row];
  double loss = 0;
  for (std::size_t i = row * task.columns; i < (row + 1) * task.columns; ++i) {
    const T error = at<T>(task.out)[i] - at<T>(task.a)[i];
    loss += weight * double{error * error};
    at<T>(task.out)[i] = 2 * error * T(weight);
  }
  at<double>(task.c)[row] = loss;
}

template <class T>
LOCKSTEP_ANYWHERE void cross_entropy_item(const Task& task, std::size_t row) {
  T* logits = at<T>(task.out) + row * task.columns;
  const std::int64_t label = at<std::int64_t>(task.a)[row];
  const double weight = at<double>(task.b)[row];
  if (label < 0) {
    for (std::size_t j = 0; j < task.columns; ++j) logits[j] = 0;
    return;
  }
  T max_logit = logits[0];
  for (std::size_t j = 1; j < task.columns; ++j)
    max_logit = max_logit < logits[j] ? logits[j] : max_logit;
  T total = 0;
  for (std::size_t j = 0; j < task.columns; ++j)
    total += LOCKSTEP_FUNCTION(exp, task, logits[j] - max_logit);
  at<double>(task.c)[row] =
      weight * double{LOCKSTEP_FUNCTION(log, task, total) - (logits[label] - max_logit)};
  for (std::size_t j = 0; j < task.columns; ++j) {
    const T probability = LOCKSTEP_FUNCTION(exp, task, logits[j] - max_logit) / total;
    logits[j] = (probability - T(j == static_cast<std::size_t>(label))) * T(weight);
  }
}

/// Updates one weight. `a` is the gradient, and `b` and `c` are the first and second moments.
template <class T, bool adam>
LOCKSTEP_ANYWHERE void update_item(const Task& task, std::size_t i) {
  const Task::Coefficients& coefficients = task.coefficients;
  T& weight = at<T>(task.out)[i];
  T g = at<T>(task.a)[i] * T(coefficients.gradient_scale) + T(coefficients.l2_penalty) * weight;
  if constexpr (adam) {
    T& mean = at<T>(task.b)[i];
    T& square = at<T>(task.c)[i];
    mean += T(coefficients.first_gain) * (g - mean);
    square = T(coefficients.second_decay) * square + T(coefficients.second_gain) * g * g;
    weight =
        weight * T(coefficients.decay_factor) -
        T(coefficients.lr) *
            (mean / (std::sqrt(square) / T(coefficients.bias_correction) + T(coefficients.eps)));
  } else {
    if (task.b != 0) {
      T& velocity = at<T>(task.b)[i];
      velocity = coefficients.first_step
                     ? g
                     : T(coefficients.first_decay) * velocity + T(coefficients.first_gain) * g;
      g = coefficients.nesterov ? g + T(coefficients.first_decay) * velocity : velocity;
    }
    weight -= T(coefficients.lr) * g;
  }
}

template <Task::Kind kind, class T>
LOCKSTEP_ANYWHERE void perform(const Task& task, std::size_t i) {
  using Kind = Task::Kind;
  [[maybe_unused]] T* const out = at<T>(task.out);
  [[maybe_unused]] const T* const a = at<T>(task.a);
  [[maybe_unused]] const T* const b = at<T>(task.b);
  [[maybe_unused]] const std::size_t width = task.columns;
  if constexpr (kind == Kind::scale) out[i] *= T(task.factor);
  if constexpr (kind == Kind::absolute) out[i] = std::abs(a[i]);
  if constexpr (kind == Kind::convert) convert_item(task, i);
  if constexpr (kind == Kind::sum_squares) {
    const std::size_t first = i * Task::squares_per_item;
    for (std::size_t k = first; k < task.inner && k < first + Task::squares_per_item; ++k)
      at<double>(task.out)[i] += double{a[k]} * double{a[k]};
  }
  if constexpr (kind == Kind::gather_rows)
    out[i] = a[at<std::size_t>(task.b)[i / width] * width + i % width];
  // An item is a column, because a row may be listed twice.
  if constexpr (kind == Kind::add_to_rows) {
    for (std::size_t row = 0; row < task.rows; ++row)
      out[at<std::size_t>(task.b)[row] * width + i] += a[row * width + i];
  }
  if constexpr (kind == Kind::linear) {
    out[i] = dot(a + i / width * task.inner, 1, b + i % width * task.inner, 1, task.inner) +
             at<T>(task.c)[i % width];
  }
  if constexpr (kind == Kind::input_gradient)
    out[i] = dot(a + i / width * task.inner, 1, b + i % width, width, task.inner);
  if constexpr (kind == Kind::weight_gradient)
    out[i] += dot(a + i / width, task.rows, b + i % width, width, task.inner);
  if constexpr (kind == Kind::tanh) out[i] = LOCKSTEP_FUNCTION(tanh, task, out[i]);
  if constexpr (kind == Kind::relu) out[i] = out[i] < 0 ? 0 : out[i];
  if constexpr (kind == Kind::sigmoid) out[i] = 1 / (1 + LOCKSTEP_FUNCTION(exp, task, -out[i]));
  if constexpr (kind == Kind::tanh_gradient) out[i] *= 1 - a[i] * a[i];
  if constexpr (kind == Kind::relu_gradient) out[i] = a[i] > 0 ? out[i] : 0;
  if constexpr (kind == Kind::sigmoid_gradient) out[i] *= a[i] * (1 - a[i]);
  if constexpr (kind == Kind::squared_error) squared_error_item<T>(task, i);
  if constexpr (kind == Kind::cross_entropy) cross_entropy_item<T>(task, i);
  if constexpr (kind == Kind::sgd || kind == Kind::adam)
    update_item<T, kind == Kind::adam>(task, i);
}

#undef LOCKSTEP_FUNCTION

/// One item of a task, with its kind and type known to the compiler.
template <Task::Kind kind, class T>
struct TaskItem {
  Task task;

  LOCKSTEP_ANYWHERE void operator()(std::size_t i) const { perform<kind, T>(task, i); }
};

/// Calls `run` with the task's TaskItem.
template <std::size_t index = 0, class Run>
void visit_task(const Task& task, Run run) {
  constexpr auto kind = static_cast<Task::Kind>(index);
  if (task.kind == kind) {
    task.dtype == DType::f32 ? run(TaskItem<kind, float>{task}) : run(TaskItem<kind, double>{task});
  } else if constexpr (index + 1 < Task::kinds) {
    visit_task<index + 1>(task, run);
  }
}

}  // namespace lockstep
