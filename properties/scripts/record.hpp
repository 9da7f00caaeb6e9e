#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What was seen of one process that ran a user's training script.
namespace lockstep::script {

struct SourceLine {
  std::string file{};
  int line = 0;
  std::string text{};

  bool operator==(const SourceLine&) const = default;
};

/// The lines of the user's own code in a stack, from the innermost on.
using Lines = std::vector<SourceLine>;

struct Parameter {
  std::string name{};
  std::uint64_t elements = 0;  ///< Of the whole tensor, however it is sharded.
  std::size_t sketch_length = 0;
  std::string dtype = "float32";
  std::string shard{};    ///< Names the part that this rank holds. It is empty for the whole.
  bool in_module = true;  ///< Otherwise only an optimizer holds it.
  bool trained = true;
};

/// A sketch of each parameter's gradient, which is empty if there is none. A sketch is a few signed
/// sums of the elements, so it is linear. The sketches of a tensor's shards add up to the whole's.
using Gradient = std::vector<std::vector<double>>;
/// A hash of each parameter's bytes.
using Digests = std::vector<std::string>;

struct CollectiveCall {
  std::string name{};
  std::string op{};  ///< It is empty unless the call reduces.
  std::string group{};
  std::vector<int> members{};
  int root = -1;
  std::uint64_t elements = 0;
  std::string dtype{};
  bool sparse = false;
  Lines at{};
  bool by_user = false;  ///< The script made the call itself, and not DDP or a framework.
  bool in_backward = false;
  std::string gradient_of{};  ///< The parameter whose gradient it was given, if that is known.
  std::vector<std::string> variables{};  ///< Those of the script that hold its tensor.
  std::size_t steps_begun = 0;

  bool is_transfer() const { return name == "send" || name == "receive"; }
};

/// One backward pass, with the forward passes that led to it.
struct MicroBatch {
  Lines at{};
  std::size_t calls_before = 0;
  bool through_ddp = false;
  bool synchronised = false;   ///< DDP was not under `no_sync`.
  bool random = false;         ///< Random numbers were drawn since the forward pass began.
  bool moved_weights = false;  ///< The script has changed the weights since the step began.
  Gradient local{};            ///< What this pass alone contributed, before any reduction.
  std::size_t forwards = 0;
  std::size_t rows = 0;
  std::size_t elements = 0;  ///< Of the model's first input.
  std::size_t tokens = 0;    ///< The same, if they are integers.
  std::size_t targets = 0;   ///< Those that a cross-entropy counted.
  std::vector<std::string> row_digests{};
  double factor = 1;                ///< By which the script scaled the loss.
  bool is_mean = false;             ///< The loss was seen to be a mean, before that.
  bool normalised_by_hand = false;  ///< It scaled a sum, or passed the model a number.
  std::string epoch{};              ///< The key of the epoch that its data came from, if any.
  std::size_t draws = 0;            ///< How many batches that epoch had handed out.
};

/// The gradient just before it was clipped.
struct Clip {
  Lines at{};
  std::size_t calls_before = 0;
  std::size_t micro_batches_before = 0;
  Gradient gradient{};
};

/// What the optimizers of one step were given.
struct Update {
  Lines at{};
  std::size_t calls_before = 0;
  Gradient gradient{};
  std::vector<bool> held{};  ///< Which parameters they hold.
  std::vector<std::string> learning_rates{};
  bool random = false;  ///< Random numbers were drawn since the last backward pass.
  Digests weights_after{};
};

struct Step {
  Digests weights{};  ///< At its first backward pass.
  std::size_t calls_before = 0;
  std::vector<MicroBatch> micro_batches{};
  std::vector<Clip> clips{};  ///< At most one after each micro-batch.
  std::optional<Update> update{};
  bool other_weights = false;  ///< The one process did not keep the weights that it was given.
};

/// One batch that a DataLoader handed out.
struct Draw {
  std::vector<std::int64_t> indices{};  ///< Empty for a data set that can only be iterated.
  std::vector<std::string> contents{};  ///< A hash of each sample.
  bool random_samples = false;
  bool random_collator = false;
};

/// One pass over a DataLoader.
struct Epoch {
  std::string key{};  ///< It is the same on all ranks.
  Lines at{};
  std::size_t size = 0;     ///< The length of the data set, or 0 if it has none.
  std::size_t batches = 0;  ///< The length of the loader, likewise.
  bool shuffles = false;
  bool repeats = false;        ///< Its sampler draws with replacement.
  bool fills_batches = false;  ///< Its sampler pads to whole batches, as accelerate's does.
  // These three are a DistributedSampler's. With no such sampler there are no shards.
  int shard = 0;
  int shards = 0;
  std::string order{};  ///< The seed of its shuffle.
  /// A hash of some samples of the whole data set. It is empty if they could not be read.
  std::string data_set{};
  std::string subset{};  ///< A hash of the indices to which a Subset narrows it.
  std::vector<Draw> draws{};
};

struct Record {
  /// A process is `stopped` once it has done enough steps, and `finished` if the script ended.
  enum class State { starting, running, stopped, finished, failed };

  State state = State::starting;
  std::string failure{};  ///< The traceback, or how the process ended.
  double failure_time = 0;
  std::string torch{};
  std::string device{};

  std::vector<Parameter> parameters{};
  std::string unsupported{};  ///< Names a kind of parallelism that cannot be judged.
  bool has_ddp = false;
  std::vector<Step> steps{};
  Digests final_weights{};
  std::vector<Epoch> epochs{};
  std::vector<CollectiveCall> calls{};
  bool is_in_transfer = false;  ///< A send or a receive is the last thing that it did.
  std::optional<Lines> stack{};

  const Epoch* find_epoch(const std::string& key) const;
  bool is_sharded() const;
  /// The number of elements in the parameters that are trained.
  std::uint64_t trained_elements() const;
  /// Whether the call sums up gradients, as opposed to a loss, a count or activations.
  bool reduces_gradient(const CollectiveCall& call) const;
  /// How many elements of gradients the calls from `first` to before `end` reduce.
  std::uint64_t reduced_elements(std::size_t first, std::size_t end) const;
};

using Ranks = std::vector<Record>;

/// Returns text such as "train.py:12: loss.backward()", or nothing if no line is known.
std::string describe_line(const Lines& lines);

}  // namespace lockstep::script
