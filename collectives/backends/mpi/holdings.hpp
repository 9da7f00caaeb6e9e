#pragma once

#include <array>
#include <mutex>
#include <unordered_set>

#include "collectives/core/communicator.hpp"

namespace lockstep::mpi {

enum class Resource : std::uint8_t { memory, communicator, window, datatype, request, op };
constexpr std::size_t resource_count = 6;

/// What the user's code has made and not yet freed.
class Holdings {
 public:
  using Amounts = std::array<std::size_t, resource_count>;

  /// MPI's handles are pointers in some libraries, and integers in others.
  template <class Handle>
  void add(Resource resource, Handle handle, const void* caller) {
    const std::scoped_lock lock(mutex_);
    of(resource).handles.insert(std::hash<Handle>{}(handle));
    of(resource).newest_from = caller;
  }
  template <class Handle>
  void remove(Resource resource, Handle handle) {
    const std::scoped_lock lock(mutex_);
    of(resource).handles.erase(std::hash<Handle>{}(handle));
  }

  template <class Handle>
  void replace(Resource resource, Handle old, Handle handle) {
    const std::scoped_lock lock(mutex_);
    of(resource).handles.erase(std::hash<Handle>{}(old));
    of(resource).handles.insert(std::hash<Handle>{}(handle));
  }

  Amounts amounts() const;
  /// Puts what has grown since `before` in the completion.
  void report_growth(const Amounts& before, Completion& completion) const;

 private:
  struct Held {
    std::unordered_set<std::size_t> handles;
    const void* newest_from = nullptr;
  };
  Held& of(Resource resource) { return held_.at(static_cast<std::size_t>(resource)); }

  mutable std::mutex mutex_;
  std::array<Held, resource_count> held_;
};

Holdings& holdings();

}  // namespace lockstep::mpi
