#include "collectives/backends/gpu/nccl_buffer.hpp"

#include <utility>

namespace lockstep::gpu {
namespace {

constexpr int symmetric_window = 1;
#ifdef NCCL_WIN_COLL_SYMMETRIC
static_assert(symmetric_window == NCCL_WIN_COLL_SYMMETRIC);
#endif

}  // namespace

RegisteredBuffer::RegisteredBuffer(const NcclApi& api, NcclSession& session) : session_(session) {
  api.bind_since(21900, allocate_, "ncclMemAlloc");
  api.bind_since(21900, free_, "ncclMemFree");
  api.bind_since(21900, register_, "ncclCommRegister");
  api.bind_since(21900, deregister_, "ncclCommDeregister");
  api.bind_since(22700, register_window_, "ncclCommWindowRegister");
  api.bind_since(22700, deregister_window_, "ncclCommWindowDeregister");
}

const char* RegisteredBuffer::why_not(Registration registration) const {
  if (registration == Registration::symmetric && !(register_window_ && deregister_window_))
    return "symmetric windows need NCCL 2.27 or later";
  if (!(allocate_ && free_ && register_ && deregister_))
    return "registered buffers need NCCL 2.19 or later";
  return nullptr;
}

Bytes RegisteredBuffer::at_least(std::size_t bytes, Registration registration) {
  if (bytes <= memory_.size() && registration == registration_ &&
      generation_ == session_.generation()) {
    return memory_.first(bytes);
  }
  release();
  if (session_.get() == nullptr) throw EnvironmentError("the communicator was aborted");
  void* start = nullptr;
  session_.require(("allocating " + byte_size(bytes)).c_str(), allocate_(&start, bytes));
  memory_ = {static_cast<std::byte*>(start), bytes};
  generation_ = session_.generation();
  session_.require("registering a buffer",
                   registration == Registration::symmetric
                       ? register_window_(session_.get(), start, bytes, &handle_, symmetric_window)
                       : register_(session_.get(), start, bytes, &handle_));
  registration_ = registration;
  return memory_;
}

void RegisteredBuffer::release() {
  // A communicator that has been aborted has taken its registrations with it.
  if (handle_ != nullptr && session_.get() != nullptr && generation_ == session_.generation()) {
    const bool is_window = registration_ == Registration::symmetric;
    (is_window ? deregister_window_ : deregister_)(session_.get(), handle_);
  }
  handle_ = nullptr;
  registration_ = Registration::none;
  if (!memory_.empty()) free_(std::exchange(memory_, {}).data());
}

}  // namespace lockstep::gpu
