#include "collectives/backends/mpi/arguments.hpp"

#include <cstring>

#include <fmt/core.h>

#include "collectives/backends/mpi/fields.hpp"
#include "collectives/backends/mpi/handles.hpp"
#include "collectives/backends/mpi/session.hpp"

namespace lockstep::mpi {
namespace {

constexpr std::size_t margin_bytes = 4096;
// They differ, so that copying the input's gaps to the output's shows.
constexpr std::byte input_gap{0x69};
constexpr std::byte output_gap{0x6f};

using Fields = std::array<std::uint32_t, 2>;

std::atomic<std::size_t> latest_bytes_in_place = 0;

}  // namespace

std::uintptr_t in_place_address() { return reinterpret_cast<std::uintptr_t>(MPI_IN_PLACE); }
std::size_t bytes_in_place() { return latest_bytes_in_place; }

Arguments::Arguments(const Operation& operation)
    : operation_(operation),
      own_type_(find_mpi_type(operation.type)),
      type_(own_type_ != nullptr ? datatype_of(*own_type_) : datatype_of(operation.type)),
      op_(is_user_defined(operation.op) ? user_op_of(operation.op, operation.type)
                                        : op_of(operation.op)),
      extent_(own_type_ != nullptr ? own_type_->extent : size_of(operation.type.dtype)),
      input_(operation.input),
      output_(operation.output) {
  latest_bytes_in_place = operation.in_place ? operation.input.size() : 0;
  if (own_type_ == nullptr || !own_type_->has_fields()) return;
  output_ = lay_out(operation.output, output_gap, output_storage_);
  input_ = operation.in_place ? output_ : lay_out(operation.input, input_gap, input_storage_);
}

Bytes Arguments::lay_out(ConstBytes elements, std::byte gap,
                         std::vector<std::byte>& storage) const {
  storage.assign(operation_.count * extent_ + 2 * margin_bytes, gap);
  const Bytes buffer = std::span(storage).subspan(margin_bytes, operation_.count * extent_);
  for (std::size_t i = 0; i < operation_.count; ++i) {
    Fields values{};
    std::memcpy(values.data(), &elements[i * sizeof values], sizeof values);
    for (std::size_t f = 0; f < values.size(); ++f) {
      const auto& [dtype, offset] = own_type_->fields.at(f);
      store_field(dtype, &buffer[i * extent_ + offset], values.at(f));
    }
  }
  return buffer;
}

/// A field that the call has left as it was keeps its old value exactly, although its own type may
/// not hold all of that value.
void Arguments::copy_result_back() const {
  for (std::size_t i = 0; i < operation_.count; ++i) {
    Fields values{};
    std::memcpy(values.data(), &operation_.output[i * sizeof values], sizeof values);
    for (std::size_t f = 0; f < values.size(); ++f) {
      const auto& [dtype, offset] = own_type_->fields.at(f);
      std::array<std::byte, sizeof(double)> before{};
      store_field(dtype, before.data(), values.at(f));
      const std::byte* field = &output_[i * extent_ + offset];
      if (std::memcmp(field, before.data(), size_of(dtype)) != 0)
        values.at(f) = load_field(dtype, field);
    }
    std::memcpy(&operation_.output[i * sizeof values], values.data(), sizeof values);
  }
}

void Arguments::finish(Completion& completion) {
  if (output_storage_.empty()) return;
  copy_result_back();
  std::vector<ProtocolError>& errors = completion.protocol_errors;
  std::vector<std::byte> expected;
  if (!operation_.in_place) lay_out(operation_.input, input_gap, expected);
  if (expected != input_storage_) errors.push_back({Cause::input_changed, "changed its input"});

  // With the fields wiped, only what lies between and around them can differ. The padding in one of
  // MPI's own pairs is nobody's data, so that is wiped too.
  for (std::size_t at = 0; at < output_.size(); at += extent_) {
    if (own_type_->kind == MpiType::Kind::pair) std::fill_n(&output_[at], extent_, output_gap);
    for (const auto& [dtype, offset] : own_type_->fields)
      std::fill_n(&output_[at + offset], size_of(dtype), output_gap);
  }
  const auto changed =
      std::ranges::find_if(output_storage_, [](std::byte one) { return one != output_gap; });
  if (changed == output_storage_.end()) return;
  const auto at = static_cast<std::size_t>(&*changed - output_.data());
  if (at >= output_.size()) {
    errors.push_back({Cause::out_of_bounds, &*changed < output_.data()
                                                ? "wrote before the start of the output"
                                                : "wrote past the end of the output"});
    return;
  }
  errors.push_back(
      {.cause = Cause::wrote_gap,
       .message =
           fmt::format("wrote byte {} of element {} of the output, which is a gap in its datatype",
                       at % extent_, at / extent_),
       .notes = {
           "the caller may keep other data there, so only the datatype's fields may be copied"}});
}

}  // namespace lockstep::mpi
