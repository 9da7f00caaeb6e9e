#include "properties/trials.hpp"

#include "properties/cases/limits.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/cases/training_calls.hpp"
#include "properties/observe/growth_watch.hpp"

namespace lockstep {
namespace {

/// Under a limit of time, one long run of calls may take this, or a tenth of `--time` if that is
/// more.
constexpr double seconds_for_a_long_run = 4;
/// A function that was never meant for MPI's other reductions fails in all of them. These limits
/// keep the warnings few, and the check short.
constexpr std::size_t max_lenient_findings = 5;
constexpr std::size_t max_lenient_stops = 3;
/// Monitoring takes a launch of its own.
constexpr std::size_t max_monitored_layouts = 2;
constexpr std::size_t max_long_runs_for_leaks = 16;
/// A run that looks for a leak may leak this much over all ranks, if it leaks its buffer each time.
constexpr std::size_t max_bytes_in_a_leaky_run = 1 << 30;

constexpr const char* unsupported = "unsupported by the target";
constexpr const char* cannot_train =
    "training, which was not judged because its calls cannot keep to the target's limits";
constexpr const char* cannot_capture =
    "CUDA graphs, which are unsupported where ranks share one GPU in a cooperative launch";
constexpr const char* lenient_enough =
    "MPI's other operators and types, after several warnings about them; --op names one";

}  // namespace

Trials::Trials(Runner& runner, const Scope& scope, CheckReport& report,
               const CheckProgress& progress, const KnownFaults& known)
    : scope_(scope),
      report_(report),
      progress_(progress),
      case_runner_(runner, scope.traffic_limit),
      findings_(case_runner_, scope, known, report.coverage.completed, progress.on_finding),
      earlier_start_up_(runner.start_up_seconds()) {}

Trials::~Trials() {
  for (Finding& finding : findings_.findings()) report_.findings.push_back(std::move(finding));
  report_.seconds = watch_.seconds();
}

SupportedCases& Trials::begin(const CheckPass& pass) {
  pass_ = pass;
  seconds_per_call_ = 0;
  has_stopped_in_pass_ = false;
  if (contains(scope_.worlds, pass.world))
    supported_by_world_.try_emplace(pass.world, scope_, runner().capabilities(), pass.world);
  // A far world is not probed, and shrinking may visit any world below it.
  for (int world = scope_.worlds.back() + 1; world <= pass.world; ++world)
    supported_by_world_.try_emplace(world, supported_by_world_.rbegin()->second.in_world(world));
  supported_ = &supported_by_world_.at(pass.world);
  return *supported_;
}

void Trials::finish() {
  findings_.survey(supported_by_world_);
  findings_.file_incidental_failures(supported_by_world_);
}

bool Trials::is_lenient(const Case& tried) const {
  return !tried.training && scope_.only_warns({tried, tried.calls[0]});
}

std::optional<Verdict> Trials::attempt(PlannedCase planned, bool in_sweep) {
  Case& tried = planned.tried;
  tried.nodes = pass_.nodes;
  declare_lossy(tried, supported_->capabilities().lossy);
  fit_to_limits(tried, supported_->capabilities());
  if (const char* reason = reason_to_skip(planned)) {
    const bool is_supported = reason != unsupported && reason != cannot_train &&
                              reason != cannot_capture && reason != views_reason_.c_str();
    has_skipped_ = has_skipped_ || (in_sweep && is_supported && !is_lenient(tried));
    report_.skip(tried, reason);
    return std::nullopt;
  }
  Verdict verdict = run_and_file(tried);
  if (should_monitor(planned, verdict)) {
    tried.monitored = true;
    // Under the user's limit the pass may have no room left at its end.
    if (!scope_.cases && !scope_.seconds) {
      case_to_monitor_ = std::move(planned);
      return verdict;
    }
    verdict = run_and_file(tried);
  }
  if (planned.stage == Stage::large) case_runner_.discard();  // To give its memory back.
  report_.coverage.behaviour |= verdict.behaviour;
  if (skip_if_declined(tried, verdict)) return std::nullopt;
  note_symptoms(tried, verdict);
  if (is_lenient(tried)) make_warnings(verdict.symptoms);
  report_.add(planned.stage, tried, verdict, is_alone(tried.ranks), is_lenient(tried));
  if (!contains(scope_.worlds, tried.ranks)) report_.coverage.light_worlds.insert(tried.ranks);
  findings_.file_incidental_failures(supported_by_world_);
  follow_growth(tried, verdict);
  return verdict;
}

bool Trials::should_monitor(const PlannedCase& planned, const Verdict& verdict) {
  if (planned.stage != Stage::traffic || planned.tried.monitored || !verdict.sent_bytes.empty() ||
      !verdict.symptoms.empty() || verdict.unsupported || !runner().monitors())
    return false;
  // Only where every node has several ranks is there traffic of both kinds.
  return !pass_.light ||
         (std::ranges::min(pass_.nodes.sizes) > 1 && ++monitored_layouts_ <= max_monitored_layouts);
}

void Trials::run_monitored_case() {
  if (case_to_monitor_) attempt(*std::exchange(case_to_monitor_, {}));
}

bool Trials::skip_if_declined(const Case& tried, const Verdict& verdict) {
  if (!verdict.declined_form.empty() && !tried.has_strided_view()) {
    report_.skip(tried, "other communicators, which it does not take");
  } else if (!verdict.declined_form.empty()) {
    if (views_reason_.empty())
      views_reason_ = "strided views, which it does not take: " + verdict.declined_form;
    worlds_without_views_.insert(tried.ranks);
    report_.skip(tried, views_reason_.c_str());
  } else if (verdict.unsupported) {
    for (const Call& call : tried.calls) {
      if (call.group != Group::halves && call.count > 0) supported_->decline(call);
    }
    report_.skip(tried, unsupported);
  }
  return verdict.unsupported;
}

void Trials::note_symptoms(const Case& tried, const Verdict& verdict) {
  if (is_lenient(tried)) {
    lenient_case_failed_ = lenient_case_failed_ || !verdict.symptoms.empty();
    lenient_stops_ += verdict.needs_restart() ? 1 : 0;
    return;
  }
  has_stopped_in_pass_ = has_stopped_in_pass_ || verdict.needs_restart();
  for (const Symptom& symptom : verdict.symptoms) {
    const CauseInfo& cause = info_of(symptom.cause);
    const bool lingers =
        cause.corrupts_memory || (cause.affects_transfers && symptom.is_violation());
    has_had_trouble_ = has_had_trouble_ || lingers || (tried.shuts_down && symptom.needs_restart);
  }
}

void Trials::end_lenient_cases() {
  if (std::exchange(lenient_case_failed_, false)) case_runner_.discard();
}

/// A call after which the target holds more may only have filled a cache. So it is made twice, and
/// if it grows both times, often enough to show a leak.
void Trials::follow_growth(const Case& tried, const Verdict& verdict) {
  for (const Symptom& symptom : verdict.symptoms) {
    if (symptom.cause == Cause::resource_leak) leaks_.insert(symptom.error_kind);
  }
  const auto is_new = [&](const std::string& resource) { return !leaks_.contains(resource); };
  if (std::ranges::none_of(verdict.growing, is_new) || !verdict.symptoms.empty() ||
      tried.monitored || tried.shuts_down || (scope_.cases && report_.cases >= *scope_.cases))
    return;
  Case again = tried;
  again.calls = {tried.calls.back()};
  again.delays = false;
  Call& call = again.calls[0];
  const std::size_t affordable =
      max_bytes_in_a_leaky_run / (again.bytes() * static_cast<std::size_t>(again.ranks) + 1);
  if (call.repeat >= min_calls_to_show_a_leak || affordable < min_calls_to_show_a_leak ||
      (call.repeat > 1 && ++long_runs_for_leaks_ > max_long_runs_for_leaks))
    return;
  call.late_microseconds = 0;
  call.repeat = call.repeat == 1
                    ? 2
                    : std::clamp(affordable / 8, min_calls_to_show_a_leak, max_watched_repetitions);
  attempt({Stage::leaks, again}, false);
}

const char* Trials::reason_to_skip_long_run(const Case& tried) const {
  if (tried.executions() > max_watched_repetitions &&
      (leaks_.contains("communicator") || leaks_.contains("window")))
    return "long runs, in which MPI would run out of what the target leaks";
  const double seconds = seconds_per_call_ * static_cast<double>(tried.executions());
  if (scope_.seconds && seconds > std::max(seconds_for_a_long_run, *scope_.seconds / 10))
    return "too long a run for this --time";
  if (scope_.seconds_before_sampling && seconds > 1.5 * seconds_for_a_long_run)
    return "too long a run for so slow a target; --whole-sweep makes it";
  return nullptr;
}

const char* Trials::reason_to_skip(const PlannedCase& planned) {
  const Case& tried = planned.tried;
  const Capabilities& capabilities = supported_->capabilities();
  for (const Call& call : tried.calls) {
    if (!supported_->offers(call)) return unsupported;
  }
  if (is_lenient(tried) &&
      (lenient_stops_ >= max_lenient_stops || findings_.lenient_findings() >= max_lenient_findings))
    return lenient_enough;
  if (tried.has_strided_view() && worlds_without_views_.contains(tried.ranks))
    return views_reason_.c_str();
  if (tried.training && !is_within_limits(tried, capabilities)) return cannot_train;
  if (tried.training && findings_.has_limited_range())
    return "training, whose gradients may lie outside the range that works";
  if (tried.has_graph() && !runner().captures_graphs(tried.ranks)) return cannot_capture;
  if (findings_.avoids(tried) || (tried.training && findings_.has_finding(Severity::violation) &&
                                  findings_.avoids(plain_calls_of_training(tried, capabilities)))) {
    return "set aside, as they would repeat a hang, crash or error";
  }
  if (planned.stage == Stage::long_runs) return reason_to_skip_long_run(tried);
  if (planned.stage == Stage::large || tried.bytes() >= far_buffer_bytes) {
    // One more buffer is allowed for the target's own scratch. Python gets a copy of each.
    const std::size_t own = tried.calls[0].in_place ? 1 : 2;
    const std::size_t buffers = (capabilities.slow ? 2 * own : own) + 1;
    if (buffers * tried.bytes() * static_cast<std::size_t>(tried.ranks) > runner().free_memory())
      return "too large for the free memory";
  }
  return nullptr;
}

Verdict Trials::run_and_file(const Case& tried) {
  if (progress_.on_case) progress_.on_case(report_, tried.ranks, false);
  const double began = working_seconds();
  Verdict verdict = triage_.run(tried, *supported_);
  const double ended = working_seconds();
  if (verdict.hang() != nullptr) ++hung_cases_;
  if (tried.executions() >= 100 && tried.calls[0].count < 1000)
    seconds_per_call_ = (ended - began) / static_cast<double>(tried.executions());
  if (progress_.on_case && !verdict.symptoms.empty()) progress_.on_case(report_, tried.ranks, true);
  triage_.file(tried, verdict, *supported_);
  if (!verdict.symptoms.empty()) investigating_seconds_ += working_seconds() - ended;
  return verdict;
}

}  // namespace lockstep
