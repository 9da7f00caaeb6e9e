#include <cmath>
#include <cstdlib>

#include <Eigen/Core>

#include "collectives/reduce.hpp"
#include "trainers/device.hpp"

namespace lockstep {
namespace {

template <class T>
auto matrix(const Tensor& tensor) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<Matrix>(reinterpret_cast<T*>(tensor.address),
                            static_cast<Eigen::Index>(tensor.rows),
                            static_cast<Eigen::Index>(tensor.columns));
}

template <class T>
std::span<T> values(const Tensor& tensor) {
  return elements_of<T>(tensor.bytes());
}

Tensor row(const Tensor& tensor, std::size_t index) {
  return tensor.part(index * tensor.columns, tensor.columns);
}

template <class T>
auto row_vector(const Tensor& tensor, std::size_t index) {
  return Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>>(values<T>(row(tensor, index)).data(),
                                                         static_cast<Eigen::Index>(tensor.columns));
}

template <class Visitor>
auto visit(const Tensor& tensor, Visitor visitor) {
  if (tensor.dtype == DType::f32) return visitor(float{});
  if (tensor.dtype == DType::f64) return visitor(double{});
  throw std::logic_error("the host computes in f32 or f64, not " + name_of(tensor.dtype));
}

template <class T>
void sgd(const OptimizerSpec& spec, const Update& update) {
  const auto weights = values<T>(update.weights);
  const auto gradient = values<T>(update.gradient);
  const auto velocity = values<T>(update.first_moment);
  const T momentum = T(spec.momentum);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    T g = gradient[i] * T(update.gradient_scale) + T(spec.weight_decay) * weights[i];
    if (!velocity.empty()) {
      velocity[i] = update.step == 1 ? g : momentum * velocity[i] + T(1 - spec.dampening) * g;
      g = spec.nesterov ? g + momentum * velocity[i] : velocity[i];
    }
    weights[i] -= T(update.lr) * g;
  }
}

template <class T>
void adam(const OptimizerSpec& spec, const Update& update) {
  const auto weights = values<T>(update.weights);
  const auto gradient = values<T>(update.gradient);
  const auto mean = values<T>(update.first_moment);
  const auto square = values<T>(update.second_moment);
  const bool decoupled = spec.kind == OptimizerKind::adamw;
  const T kept = T(decoupled ? 1 - update.lr * spec.weight_decay : 1);
  const T penalty = T(decoupled ? 0 : spec.weight_decay);
  const auto step = static_cast<double>(update.step);
  const T size = T(update.lr / (1 - std::pow(spec.beta1, step)));
  const T correction = T(std::sqrt(1 - std::pow(spec.beta2, step)));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const T g = gradient[i] * T(update.gradient_scale) + penalty * weights[i];
    mean[i] += T(1 - spec.beta1) * (g - mean[i]);
    square[i] = T(spec.beta2) * square[i] + T(1 - spec.beta2) * g * g;
    weights[i] =
        weights[i] * kept - size * (mean[i] / (std::sqrt(square[i]) / correction + T(spec.eps)));
  }
}

class HostDevice final : public Device {
 public:
  void upload(Tensor to, std::span<const double> from) override {
    convert(to.dtype, to.bytes(), DType::f64, std::as_bytes(from));
  }

  std::vector<double> download(Tensor from) override {
    std::vector<double> to(from.count());
    convert(DType::f64, std::as_writable_bytes(std::span(to)), from.dtype, from.bytes());
    return to;
  }

  void clear(Tensor tensor) override {
    const Bytes bytes = tensor.bytes();
    std::fill(bytes.begin(), bytes.end(), std::byte{});
  }

  void copy(Tensor to, Tensor from) override {
    convert(to.dtype, to.bytes(), from.dtype, from.bytes());
  }

  void add(Tensor to, Tensor from) override {
    reduce(to.dtype, Op::sum, to.bytes(), to.bytes(), from.bytes());
  }

  void scale(Tensor tensor, double factor) override {
    visit(tensor, [&]<class T>(T) {
      for (T& value : values<T>(tensor)) value *= T(factor);
    });
  }

  void absolute(Tensor to, Tensor from) override {
    copy(to, from);
    visit(to, [&]<class T>(T) {
      for (T& value : values<T>(to)) value = std::abs(value);
    });
  }

  double sum_of_squares(Tensor tensor) override {
    return visit(tensor, [&]<class T>(T) {
      double sum = 0;
      for (const double value : values<T>(tensor)) sum += value * value;
      return sum;
    });
  }

  void gather_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) override {
    for (std::size_t i = 0; i < rows.size(); ++i) copy(row(to, i), row(from, rows[i]));
  }

  void add_to_rows(Tensor to, Tensor from, std::span<const std::size_t> rows) override {
    for (std::size_t i = 0; i < rows.size(); ++i) add(row(to, rows[i]), row(from, i));
  }

  // These two go row by row: a matrix product picks its order of summation by the number of rows.
  void linear(Tensor y, Tensor x, Tensor weight, Tensor bias) override {
    visit(y, [&]<class T>(T) {
      for (std::size_t i = 0; i < y.rows; ++i) {
        row_vector<T>(y, i).noalias() = matrix<T>(weight) * row_vector<T>(x, i);
        row_vector<T>(y, i) += row_vector<T>(bias, 0);
      }
    });
  }

  void linear_input_gradient(Tensor dx, Tensor dy, Tensor weight) override {
    visit(dx, [&]<class T>(T) {
      for (std::size_t i = 0; i < dx.rows; ++i) {
        row_vector<T>(dx, i).noalias() = matrix<T>(weight).transpose() * row_vector<T>(dy, i);
      }
    });
  }

  void add_linear_gradients(Tensor dweight, Tensor dbias, Tensor dy, Tensor x) override {
    visit(dy, [&]<class T>(T) {
      matrix<T>(dweight).noalias() += matrix<T>(dy).transpose() * matrix<T>(x);
    });
    for (std::size_t i = 0; i < dy.rows; ++i) add(dbias, row(dy, i));
  }

  void activate(Activation activation, Tensor y) override {
    visit(y, [&]<class T>(T) {
      for (T& value : values<T>(y)) {
        switch (activation) {
          case Activation::tanh: value = std::tanh(value); break;
          case Activation::relu: value = value < 0 ? 0 : value; break;
          case Activation::sigmoid: value = 1 / (1 + std::exp(-value)); break;
        }
      }
    });
  }

  void activation_gradient(Activation activation, Tensor dy, Tensor y) override {
    visit(y, [&]<class T>(T) {
      const auto gradient = values<T>(dy);
      const auto out = values<T>(y);
      for (std::size_t i = 0; i < out.size(); ++i) {
        switch (activation) {
          case Activation::tanh: gradient[i] *= 1 - out[i] * out[i]; break;
          case Activation::relu: gradient[i] = out[i] > 0 ? gradient[i] : 0; break;
          case Activation::sigmoid: gradient[i] *= out[i] * (1 - out[i]); break;
        }
      }
    });
  }

  double squared_error(Tensor y, Tensor targets, std::span<const double> weights) override {
    return visit(y, [&]<class T>(T) {
      const auto out = values<T>(y);
      const auto wanted = values<T>(targets);
      double loss = 0;
      for (std::size_t i = 0; i < out.size(); ++i) {
        const T error = out[i] - wanted[i];
        loss += weights[i / y.columns] * double{error * error};
        out[i] = 2 * error * T(weights[i / y.columns]);
      }
      return loss;
    });
  }

  double cross_entropy(Tensor y, std::span<const std::int64_t> labels,
                       std::span<const double> weights) override {
    return visit(y, [&]<class T>(T) {
      double loss = 0;
      for (std::size_t i = 0; i < y.rows; ++i) {
        if (labels[i] == ignored_label) {
          clear(row(y, i));
          continue;
        }
        const auto logits = values<T>(row(y, i));
        const auto label = static_cast<std::size_t>(labels[i]);
        const T top = *std::max_element(logits.begin(), logits.end());
        T total = 0;
        for (const T logit : logits) total += std::exp(logit - top);
        loss += weights[i] * double{std::log(total) - (logits[label] - top)};
        for (std::size_t j = 0; j < logits.size(); ++j) {
          logits[j] = (std::exp(logits[j] - top) / total - T(j == label)) * T(weights[i]);
        }
      }
      return loss;
    });
  }

  void update(const OptimizerSpec& optimizer, const Update& update) override {
    visit(update.weights, [&]<class T>(T) {
      optimizer.kind == OptimizerKind::sgd ? sgd<T>(optimizer, update) : adam<T>(optimizer, update);
    });
  }

 private:
  std::uintptr_t allocate(std::size_t bytes) override {
    void* memory = std::calloc(std::max<std::size_t>(bytes, 1), 1);
    if (memory == nullptr) throw std::bad_alloc();
    return reinterpret_cast<std::uintptr_t>(memory);
  }

  void release(std::uintptr_t address) override { std::free(reinterpret_cast<void*>(address)); }
};

}  // namespace

std::unique_ptr<Device> make_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace lockstep
