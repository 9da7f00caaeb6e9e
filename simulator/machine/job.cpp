#include "simulator/machine/job.hpp"

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {

void compact(View& view, const Operations& operations) {
  if (!view.is_bulky()) return;
  ViewSum sum;
  sum.add(view);
  view = sum.total(operations);
}

bool Job::starts_early() const { return is_kernel() && std::get<Launch>(work_).starts_early; }

void Job::start_soon(bool is_early) {
  stage = Stage::starting;
  is_early_ = is_early;
  if (std::holds_alternative<Marker>(work_)) {
    // A marker only passes on an order. Since it draws no random number, adding one changes no run.
    stage = Stage::finished;
    return;
  }
  slowness = context_.hardware.scheduler.slowness_of_work_on(gpu_);
  context_.hardware.scheduler.queue(*this);
}

void Job::finish_soon() {
  stage = Stage::finishing;
  context_.hardware.scheduler.queue(*this);
}

void Job::prerequisite_finished(const Past& outcome) {
  is_early_ = false;
  of_prerequisite = outcome;
  if (grid) grid->prerequisite_finished(outcome);
}

void Job::step() {
  Hardware& hardware = context_.hardware;
  ++hardware.endings;
  hardware.work += 16;
  hardware.streams_can_advance = true;
  if (stage == Stage::finishing) return finish();
  if (stage == Stage::starting) start();
  if (!transfer_) return;
  const auto* const copy = std::get_if<Copy>(&work_);
  // Pageable memory has to cross a socket as well.
  const bool is_pageable = copy && copy->from.index() + copy->to.index() > 0;
  hardware.work += transfer_->move_part() / (is_pageable ? 8 : 64);
  if (transfer_->is_done()) stage = Stage::done;
  if (!transfer_->is_done()) hardware.scheduler.queue(*this);
}

void Job::start() {
  stage = Stage::running;
  MemoryModel& model = context_.hardware.memory;
  if (const auto* const launch = std::get_if<Launch>(&work_)) return start_kernel(*launch);
  if (std::holds_alternative<Pause>(work_)) return context_.pauses.push_back(ticket);
  operation_ =
      model.operations.add({.stream = ticket.stream,
                            .gpu = gpu_,
                            .name = std::holds_alternative<Copy>(work_) ? "a copy" : "a memset"});
  transfer_ =
      std::make_unique<Transfer>(model, context_.memories.of(host_), operation_, past, work_);
}

void Job::start_kernel(const Launch& launch) {
  const Program& program = context_.modules.program_of(launch.kernel);
  if (launch.grid.size() > max_launch_blocks ||
      launch.grid.size() * launch.block.size() > max_launch_threads) {
    throw Refusal(fmt::format(
        "{} is launched with {} blocks of {} threads, and the simulator runs at most {} "
        "blocks and {} threads; use a smaller grid",
        program.info.name, launch.grid.size(), launch.block.size(), max_launch_blocks,
        max_launch_threads));
  }
  context_.launches.insert(
      {program.name, launch.grid.size(), static_cast<std::uint32_t>(launch.block.size())});
  operation_ = context_.hardware.memory.operations.add({.stream = ticket.stream,
                                                        .gpu = gpu_,
                                                        .program = &program,
                                                        .grid = launch.grid,
                                                        .block = launch.block,
                                                        .cluster = launch.cluster});
  constexpr std::size_t workspace_bytes = 8;  // Cooperative groups keep a size and a counter there.
  grid = std::make_unique<Grid>(
      context_.hardware,
      Grid::Setting{.program = program,
                    .launch = launch,
                    .addresses = context_.memories.of(host_),
                    .operation = operation_,
                    .gpu = gpu_,
                    .slowness = slowness,
                    .past = past,
                    .variables = context_.modules.variables_of(launch.kernel, gpu_),
                    .workspace = launch.cooperative
                                     ? context_.memories.allocate_with(host_, gpu_, workspace_bytes,
                                                                       "the grid's barrier", {})
                                     : 0,
                    .is_early = is_early_});
  grid->of_prerequisite = of_prerequisite;
}

void Job::finish() {
  stage = Stage::finished;
  if (operation_ == 0) return;
  MemoryModel& model = context_.hardware.memory;
  model.operations[operation_].has_finished = true;
  if (grid && grid->setting.workspace != 0) context_.memories.unmap(host_, grid->setting.workspace);
  if (!model.conditions.weak_memory) return;
  if (!grid) return past.add(Entry::of_stream(ticket.stream, operation_));
  past = grid->outcome();
  const auto gpu = static_cast<std::size_t>(gpu_);
  model.fence_logs.at(gpu).shorten(model.fenced_on_gpu.at(gpu), model.operations);
  compact(model.fenced_in_system, model.operations);
}

}  // namespace lockstep::sim
