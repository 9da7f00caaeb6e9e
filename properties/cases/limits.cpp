#include "properties/cases/limits.hpp"

#include <numeric>
#include <utility>

namespace lockstep {
namespace {

/// A long run of tiny calls would take hours at a much larger count, so it is cut to this size.
constexpr std::size_t max_bytes_in_a_grown_run = 1 << 30;
constexpr std::size_t min_repeat_of_a_grown_run = 8;

/// Whether one of the call's buffers holds a chunk for each rank.
bool has_chunks(const Call& call) { return larger_buffer_chunks(call.collective, 2) > 1; }

/// Returns an offset at which a buffer of this many elements starts at an aligned address. Both
/// edges are aligned, so at the back edge the offset must make up for the buffer's length.
std::size_t aligned_offset(std::size_t offset, std::size_t elements, Edge edge, std::size_t step) {
  const std::size_t least = edge == Edge::back ? (step - elements % step) % step : 0;
  if (offset % step == least) return offset;
  // An offset buffer stays offset, so that the target meets addresses with no more alignment than
  // it asked for.
  return least == 0 ? step : least;
}

void align_buffers(Call& call, int ranks, const CallLimits& limits) {
  const std::size_t step = limits.alignment_step(call.type.dtype);
  if (step == 1) return;
  const int world = Membership(call.group, ranks, 0).size;
  const std::size_t input = input_count(call.collective, call.count, world);
  const std::size_t output = output_count(call.collective, call.count, world);
  Layout& layout = call.layout;
  // The sums below take a buffer to be as long as its elements, which a view is not.
  if (layout.stride > 1) layout.edge = Edge::front;
  layout.output_offset = aligned_offset(
      layout.output_offset, call.in_place ? std::max(input, output) : output, layout.edge, step);
  if (!call.in_place)
    layout.input_offset = aligned_offset(layout.input_offset, input, layout.edge, step);
}

void fit_counts_and_addresses(Case& tried, const Capabilities& capabilities) {
  for (Call& call : tried.calls) {
    const std::size_t count = fitted_count(call, capabilities);
    if (std::exchange(call.count, count) < count) {
      call.repeat = std::min(
          call.repeat,
          std::max(max_bytes_in_a_grown_run / call.bytes(tried.ranks), min_repeat_of_a_grown_run));
    }
    align_buffers(call, tried.ranks, capabilities.limits);
  }
}

}  // namespace

std::size_t count_step(const Call& call, const CallLimits& limits) {
  const DType dtype = call.type.dtype;
  // In place, the smaller buffer starts at a rank's chunk of the larger one. And two halves of the
  // world may have different numbers of chunks, though they share one offset. In both cases, only
  // chunks of an aligned length keep every rank's buffers aligned.
  const bool needs_aligned_chunks =
      has_chunks(call) && (call.in_place || call.group == Group::halves);
  // Each of several calls in flight must keep to the limits by itself.
  const std::size_t parts = limits == CallLimits{} ? 1 : call.layout.in_flight;
  return parts * std::lcm(limits.count_step(dtype),
                          needs_aligned_chunks || parts > 1 ? limits.alignment_step(dtype) : 1);
}

std::size_t fitted_count(const Call& call, const Capabilities& capabilities) {
  const std::size_t step = count_step(call, capabilities.limits);
  const std::size_t least = capabilities.limits.min_count * call.layout.in_flight;
  const std::size_t above = (std::max(call.count, least) + step - 1) / step * step;
  const bool overshoots = above > capabilities.max_count && call.count <= capabilities.max_count;
  return overshoots && above > step && above - step >= least ? above - step : above;
}

void fit_to_limits(Case& tried, const Capabilities& capabilities) {
  for (Call& call : tried.calls) {
    if (!capabilities.works_in_place(call.collective)) call.in_place = false;
    if (!capabilities.single_buffer || has_chunks(call)) continue;
    call.in_place = true;
    call.layout.input_offset = 0;
    call.layout.read_only_input = false;
  }
  fit_counts_and_addresses(tried, capabilities);
}

bool is_within_limits(const Case& tried, const Capabilities& capabilities) {
  for (const Call& call : tried.calls) {
    if (call.layout.stride > 1 && (!capabilities.strided_views || has_chunks(call))) return false;
    if (call.layout.in_flight > 1 && (!capabilities.mpi_interface || has_chunks(call)))
      return false;
    if (call.in_place && !capabilities.works_in_place(call.collective)) return false;
    if (call.layout.registered && !capabilities.shares_buffers) return false;
    if (call.layout.buckets > 1 && !capabilities.gradient_hook) return false;
  }
  if (capabilities.limits == CallLimits{}) return true;
  if (tried.training) return capabilities.limits.allow_training(tried.training->job.dtype);
  Case fitted = tried;
  fit_counts_and_addresses(fitted, capabilities);
  return fitted == tried;
}

}  // namespace lockstep
