#include <cstdlib>

#include <Eigen/Core>

#include "trainers/devices/task.hpp"
#include "trainers/devices/task_device.hpp"

namespace lockstep {
namespace {

template <class T>
auto matrix(const Tensor& tensor) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<Matrix>(at<T>(tensor.address), static_cast<Eigen::Index>(tensor.rows),
                            static_cast<Eigen::Index>(tensor.columns));
}

template <class T>
auto row_vector(const Tensor& tensor, std::size_t index) {
  return Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>>(
      at<T>(tensor.address) + index * tensor.columns, static_cast<Eigen::Index>(tensor.columns));
}

template <class Visitor>
void visit(const Tensor& tensor, Visitor visitor) {
  tensor.dtype == DType::f32 ? visitor(float{}) : visitor(double{});
}

class HostDevice : public TaskDevice {
 protected:
  void run(const Task& task) override {
    visit_task(task, [](const auto item) {
      for (std::size_t i = 0; i < item.task.items; ++i) item(i);
    });
  }

 private:
  Memory& memory() override { return host_memory(); }

  std::uintptr_t allocate(std::size_t bytes) override {
    void* start = std::calloc(std::max<std::size_t>(bytes, 1), 1);
    if (start == nullptr) throw std::bad_alloc();
    return reinterpret_cast<std::uintptr_t>(start);
  }

  void release(std::uintptr_t address) override { std::free(at<void>(address)); }
};

class NativeDevice final : public HostDevice {
 public:
  // These two functions work row by row, because Eigen's order of summation in a matrix product
  // depends on the number of rows.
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
    add_rows(dbias, dy);
  }

 private:
  void run(const Task& task) override {
    Task native = task;
    native.portable = false;
    HostDevice::run(native);
  }
};

}  // namespace

std::unique_ptr<Device> make_host_device(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::native) return std::make_unique<NativeDevice>();
  return std::make_unique<HostDevice>();
}

}  // namespace lockstep
