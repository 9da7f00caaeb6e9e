#include "collectives/backends/plugin/plugin.hpp"

#include <cstring>

#include <fmt/core.h>
#include <lockstep/plugin.h>

#include "collectives/support/shared_library.hpp"

namespace lockstep {
namespace {

// Types, operators and collectives cross the C interface as their numbers. A plug-in is given only
// those that it lists in its 32-bit sets.
static_assert(type_table.size() <= 32 && collective_table.size() <= 32);
static_assert(static_cast<int>(DType::f8e5m2) == LOCKSTEP_F8E5M2);
static_assert(static_cast<int>(Op::avg) == LOCKSTEP_AVG);
static_assert(static_cast<int>(Collective::send_recv) == LOCKSTEP_SEND_RECV);

constexpr std::size_t max_bootstrap_bytes = 64 << 10;

template <class Enum>
std::vector<Enum> members(std::uint32_t set) {
  std::vector<Enum> values = every<Enum>();
  std::erase_if(values, [&](Enum value) { return (set >> static_cast<int>(value) & 1) == 0; });
  return values;
}

const lockstep_target* find_target(const std::string& path, const std::string& name) {
  void* entry = SharedLibrary(path).find("lockstep_plugin_targets");
  if (entry == nullptr) {
    throw UsageError(fmt::format(
        "'{0}' is not a Lockstep plug-in: it has no lockstep_plugin_targets, LOCKSTEP_SCHEDULES "
        "or LOCKSTEP_DEFINE_KERNEL of that name. For a function with MPI_Allreduce's signature, "
        "write mpi:{0}:{1}",
        path, name.empty() ? "SYMBOL" : name));
  }
  const auto* const* targets = reinterpret_cast<decltype(&lockstep_plugin_targets)>(entry)();
  std::vector<std::string> names;
  for (const auto* const* next = targets; next != nullptr && *next != nullptr; ++next) {
    const lockstep_target& target = **next;
    if (target.version == 0 || target.version > LOCKSTEP_PLUGIN_VERSION) {
      throw UsageError(fmt::format("'{}' has plug-in version {}, and this Lockstep reads 1 to {}",
                                   path, target.version, LOCKSTEP_PLUGIN_VERSION));
    }
    if (target.name == nullptr || target.create == nullptr || target.run == nullptr) {
      throw UsageError(fmt::format("'{}' has a target that lacks name, create or run", path));
    }
    if (name == target.name) return &target;
    names.emplace_back(target.name);
  }
  if (names.empty()) throw UsageError(fmt::format("'{}' lists no targets", path));
  if (!name.empty()) throw UsageError(path + ": " + unknown_word("target", name, names));
  if (names.size() == 1) return targets[0];
  throw UsageError(fmt::format("'{0}' has several targets; write {0}:NAME with one of {1}", path,
                               joined(names)));
}

/// Reads the fields that version 2 added. The struct of an older plug-in ends before them.
void read_limits(const lockstep_target& target, Capabilities& capabilities) {
  if (target.version < 2) return;
  for (int world = 0; world < 32; ++world) {
    if ((target.worlds >> world & 1) == 0) continue;
    if (world == 0)
      throw UsageError("worlds holds a world of 0 ranks; make the set with LOCKSTEP_BIT(world)");
    if (world >= capabilities.min_ranks && world <= capabilities.max_ranks)
      capabilities.worlds.push_back(world);
  }
  if (target.worlds != 0 && capabilities.worlds.empty())
    throw UsageError("none of its worlds lies between least_world and most_world");

  const auto multiple = [](const char* field, std::size_t value) {
    if (value <= CallLimits::max_multiple) return std::max<std::size_t>(value, 1);
    throw UsageError(
        fmt::format("{} may be at most {}, not {}", field, CallLimits::max_multiple, value));
  };
  capabilities.limits.add(
      {.count_multiple = multiple("count_multiple", target.count_multiple),
       .size_multiple = multiple("size_multiple", target.size_multiple),
       .alignment = checked_alignment(
           std::max<std::size_t>(target.alignment, 1),
           capabilities.on_gpu ? CallLimits::max_device_alignment : CallLimits::max_alignment)});
  const auto has_a_count = [&](const NamedType& type) {
    return capabilities.limits.count_step(type.dtype) <= capabilities.max_count;
  };
  if (!capabilities.types.empty() && std::ranges::none_of(capabilities.types, has_a_count))
    throw UsageError("no count up to most_count fits its count_multiple and size_multiple");
}

/// Reads the fields that version 3 added.
std::optional<Lossy> read_lossy(const lockstep_target& target) {
  if (target.version < 3) return std::nullopt;
  if (target.roundings < 0 || target.roundings > Lossy::max_roundings)
    throw UsageError(fmt::format("roundings must be from 0 to {}", Lossy::max_roundings));
  if (target.lossy == nullptr) {
    if (target.roundings > 0) throw UsageError("it sets roundings, but not lossy");
    return std::nullopt;
  }
  Lossy lossy = parse_lossy(target.lossy);
  lossy.roundings = target.roundings;
  return lossy;
}

class PluginCommunicator final : public Communicator {
 public:
  PluginCommunicator(const lockstep_target& target, Capabilities capabilities, int rank, int world,
                     BootstrapGather gather, void* stream)
      : Communicator(rank, world),
        target_(target),
        capabilities_(std::move(capabilities)),
        gather_(std::move(gather)),
        bootstrap_{rank, world, all_gather, this},
        stream_(stream) {}

  ~PluginCommunicator() override {
    if (created_ == LOCKSTEP_OK && target_.destroy != nullptr) target_.destroy(state_);
  }

  const Capabilities& capabilities() const override { return capabilities_; }

 private:
  static int all_gather(const lockstep_bootstrap* self, const void* mine, void* all,
                        std::size_t bytes) noexcept {
    if (bytes > max_bootstrap_bytes) return LOCKSTEP_FAILED;
    try {
      const std::string gathered = static_cast<PluginCommunicator*>(self->context)
                                       ->gather_({static_cast<const char*>(mine), bytes});
      if (gathered.size() != bytes * static_cast<std::size_t>(self->world)) return LOCKSTEP_FAILED;
      gathered.copy(static_cast<char*>(all), gathered.size());
      return LOCKSTEP_OK;
    } catch (const std::exception&) {
      return LOCKSTEP_FAILED;
    }
  }

  Completion completion(const char* function, int status) const {
    if (status == LOCKSTEP_OK) return {};
    if (status == LOCKSTEP_UNSUPPORTED) return {.status = Completion::Status::unsupported};
    const char* reason = target_.last_error != nullptr ? target_.last_error() : nullptr;
    const std::string error =
        fmt::format("{} failed: {}", function, reason ? reason : "no reason given");
    return {Completion::Status::failed, error,
            fmt::format("status {}, {}", status, without_numbers(error))};
  }

  Completion execute(const Operation& operation) override {
    if (!created_) created_ = target_.create(&bootstrap_, &state_);
    if (created_ != LOCKSTEP_OK) return completion("create", *created_);
    const lockstep_call call{static_cast<std::int32_t>(operation.collective),
                             static_cast<std::int32_t>(operation.type.dtype),
                             static_cast<std::int32_t>(operation.op),
                             operation.root,
                             operation.in_place ? 1 : 0,
                             operation.count,
                             operation.input.data(),
                             operation.output.data(),
                             stream_};
    return completion("run", target_.run(state_, &call));
  }

  const lockstep_target& target_;
  Capabilities capabilities_;
  BootstrapGather gather_;
  lockstep_bootstrap bootstrap_;
  void* stream_;
  std::optional<int> created_;  ///< What `create` returned.
  void* state_ = nullptr;
};

}  // namespace

Plugin::Plugin(const std::string& path, const std::string& name)
    : target_(find_target(path, name)) {
  if (target_->memory != LOCKSTEP_HOST_MEMORY && target_->memory != LOCKSTEP_DEVICE_MEMORY)
    throw UsageError(fmt::format("'{}' works on an unknown kind of memory", target_->name));
  // A plug-in on a GPU probably calls NCCL, so it is allowed NCCL's way of averaging.
  capabilities_.on_gpu = capabilities_.allowed_error.prescales_average =
      target_->memory == LOCKSTEP_DEVICE_MEMORY;
  capabilities_.collectives = members<Collective>(target_->collectives);
  capabilities_.ops = members<Op>(target_->ops);
  // A plug-in may set every bit to mean "all", but knows only the values of its own version.
  std::erase_if(capabilities_.ops, [](Op op) { return op > Op::avg; });
  std::erase_if(capabilities_.collectives, [&](Collective collective) {
    return collective > Collective::broadcast && target_->version < 4;
  });
  capabilities_.types.clear();
  for (const DType dtype : members<DType>(target_->dtypes)) {
    if (dtype <= DType::f64 || target_->version >= 3) capabilities_.types.push_back({dtype});
  }
  if (target_->least_world > 0) capabilities_.min_ranks = target_->least_world;
  if (target_->most_world > 0) capabilities_.max_ranks = target_->most_world;
  if (target_->most_count > 0) capabilities_.max_count = target_->most_count;
  try {
    read_limits(*target_, capabilities_);
    capabilities_.lossy = read_lossy(*target_);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: target '{}': {}", path, target_->name, error.what()));
  }
  capabilities_.repeatable = (target_->promises & LOCKSTEP_BIT(LOCKSTEP_REPEATABLE)) != 0;
  capabilities_.exchanges_in_place =
      (target_->promises & LOCKSTEP_BIT(LOCKSTEP_EXCHANGES_IN_PLACE)) != 0;
  capabilities_.allowed_error.exact_arithmetic =
      (target_->promises & LOCKSTEP_BIT(LOCKSTEP_EXACT_ARITHMETIC)) != 0;
}

std::unique_ptr<Communicator> Plugin::connect(int rank, int world, BootstrapGather gather,
                                              void* stream) const {
  return std::make_unique<PluginCommunicator>(*target_, capabilities_, rank, world,
                                              std::move(gather), stream);
}

}  // namespace lockstep
