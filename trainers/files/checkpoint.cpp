#include "trainers/files/checkpoint.hpp"

#include <xxhash.h>

#include <fmt/core.h>

#include "trainers/files/safetensors.hpp"
#include "trainers/job/sampler.hpp"

namespace lockstep {
namespace {

constexpr const char* format = "lockstep-checkpoint/1";

/// Hashes everything that determines the first `steps` steps. Later steps are left out, so that a
/// job can be extended and still resume. Stored checkpoints depend on the order of these fields.
std::string fingerprint(const Job& job, std::size_t steps) {
  std::uint64_t hash = 0;
  const auto add = [&](const auto& items) {
    hash = XXH64(items.data(), std::span(items).size_bytes(), hash);
  };
  const ModelSpec& m = job.model;
  const OptimizerSpec& o = job.optimizer;
  add(fmt::format("{} {} {} {} {} {:a}", name_of(job.dtype), name_of(m.kind), name_of(m.activation),
                  name_of(m.loss), name_of(m.average), m.route_above));
  add(name_of(o.kind));
  add(std::vector{o.lr, o.momentum, o.dampening, o.nesterov ? 1.0 : 0.0, o.beta1, o.beta2, o.eps,
                  o.weight_decay, o.clip_norm, static_cast<double>(o.warmup_steps)});
  add(m.widths);
  add(job.weights);
  add(job.data.inputs);
  add(job.data.tokens);
  add(job.data.targets);
  add(job.data.labels);
  for (std::size_t i = 0; i < std::min(steps, job.batches.size()); ++i) add(job.batches[i]);
  if (const auto& s = job.sampler) {
    add(fmt::format("{} {} {} {}", s->batch, name_of(s->remainder), s->shuffle, s->seed));
  }
  return fmt::format("{:016x}", hash);
}

std::string epoch_rows(const Job& job, int world) {
  return std::to_string(job.sampler ? Sampler(*job.sampler, job.data.rows, world).length()
                                    : job.data.rows);
}

/// The suffixes are PyTorch's names for the optimizer's state.
std::string moment_suffix(const Job& job, int moment) {
  if (moment == 2) return ".exp_avg_sq";
  return job.optimizer.kind == OptimizerKind::sgd ? ".momentum_buffer" : ".exp_avg";
}

void add_all(TensorFile& file, const Job& job, const std::string& suffix,
             std::span<const double> values) {
  if (values.empty()) return;
  for (const Parameter& parameter : Model(job.model).parameters) {
    file.add(parameter.name + suffix, job.compute_dtype(), parameter.shape,
             values.subspan(parameter.offset, parameter.count()));
  }
}

std::vector<double> read_all(const TensorFile& file, const Job& job, const std::string& suffix) {
  std::vector<double> all;
  for (const Parameter& parameter : Model(job.model).parameters) {
    const std::vector<double> values = file.numbers(parameter.name + suffix, parameter.shape);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace

void write_weights(const std::string& path, const Job& job, std::span<const double> weights) {
  TensorFile file;
  add_all(file, job, "", weights);
  file.write(path);
}

void write_checkpoint(const std::string& path, const Job& job, int world,
                      const Checkpoint& checkpoint) {
  const TrainingState& state = checkpoint.state;
  TensorFile file;
  file.metadata = {{"format", format},
                   {"job", fingerprint(job, state.step)},
                   {"epoch_rows", epoch_rows(job, world)}};
  file.add("loss", DType::f64, {state.step}, checkpoint.losses);
  const std::vector<double> updates(state.updates.begin(), state.updates.end());
  file.add("updates", DType::i64, {updates.size()}, updates);
  add_all(file, job, "", state.weights);
  add_all(file, job, moment_suffix(job, 1), state.first_moment);
  add_all(file, job, moment_suffix(job, 2), state.second_moment);
  file.write(path);
}

Checkpoint read_checkpoint(const std::string& path, const Job& job, int world) {
  TensorFile file = TensorFile::read(path);
  if (file.metadata["format"] != format) {
    throw UsageError(fmt::format("{}: not a checkpoint of format {}; its format is '{}'", path,
                                 format, printable(file.metadata["format"])));
  }
  const Dimensions& steps = file.shape("loss");
  if (steps.size() != 1) file.fail("loss", "needs one value for each step");
  if (file.metadata["job"] != fingerprint(job, steps[0])) {
    throw UsageError(fmt::format(
        "{}: is a checkpoint of another job: the model, optimizer, precision or data differ",
        path));
  }
  if (file.metadata["epoch_rows"] != epoch_rows(job, world)) {
    throw UsageError(fmt::format(
        "{}: its epochs had {} rows, but on {} ranks the sampler makes {}. Resume on the same "
        "number of ranks; only the remainder \"exact\" allows a different number",
        path, printable(file.metadata["epoch_rows"]), world, epoch_rows(job, world)));
  }
  Checkpoint checkpoint{{.step = steps[0], .weights = read_all(file, job, "")},
                        file.numbers("loss", steps)};
  TrainingState& state = checkpoint.state;
  if (has_first_moment(job.optimizer))
    state.first_moment = read_all(file, job, moment_suffix(job, 1));
  if (has_second_moment(job.optimizer))
    state.second_moment = read_all(file, job, moment_suffix(job, 2));
  for (const double updates : file.numbers("updates", {Model(job.model).parameters.size()})) {
    if (!(updates >= 0 && updates <= static_cast<double>(state.step))) {
      file.fail("updates", fmt::format("counts {} updates in {} steps", updates, state.step));
    }
    state.updates.push_back(static_cast<std::uint64_t>(updates));
  }
  return checkpoint;
}

}  // namespace lockstep
