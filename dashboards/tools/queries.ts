// The PromQL that the dashboards share.

/** The label matchers that the dashboard's variables set. */
export interface Scope {
  runner: string;
  target: string;
}

const chosen: Scope = { runner: 'runner=~"$runner"', target: 'target=~"$target"' };
export const allRunners: Scope = { ...chosen, runner: 'runner=~".*"' };
export const versus: Scope = { ...chosen, target: 'target="$versus"' };
const everything: Scope = { runner: 'runner=~".*"', target: 'target=~".*"' };

// These labels tell the samples of one run apart. All others identify the run.
const withinRun = "bytes, placement, versus, study, accumulate, bucket_bytes, property, outcome, severity, verdict";

/** Selects the last sample. Runs are infrequent, and by default Prometheus looks back only five
 * minutes. */
function lastIn(scope: Scope, metric: string, matchers: string[] = [], offset = ""): string {
  // A check covers several world sizes and so has no ranks label. The empty alternative matches it.
  const all = [scope.runner, 'branch=~"$branch"', scope.target, 'ranks=~"$ranks|"', ...matchers];
  return `last_over_time(lockstep_${metric}{${all.join(", ")}}[$lookback]${offset && ` offset ${offset}`})`;
}

export const runTimes = lastIn(chosen, "run_timestamp_seconds");

/** A Pushgateway serves a run for ever, so only the run's own timestamp says whether it is recent.
 * The subquery turns the duration into the time that long ago. */
function recentRuns(scope: Scope, ...matchers: string[]): string {
  return `(${lastIn(scope, "run_timestamp_seconds", matchers)} > scalar(min_over_time(vector(time())[$lookback:5m])))`;
}

function latestIn(scope: Scope, metric: string, matchers: string[]): string {
  return `(${lastIn(scope, metric, matchers)} and ignoring (${withinRun}) ${recentRuns(scope)})`;
}

/** Selects a metric from each latest run that is recent. */
export function latest(metric: string, ...matchers: string[]): string {
  return latestIn(chosen, metric, matchers);
}

/** Like `latest`, for a metric of which one check has a sample for each world and type. */
export function latestByWorld(metric: string): string {
  const runs = [
    `ignoring () ${recentRuns(chosen)}`,
    `ignoring (dtype) ${recentRuns(chosen, 'dtype=""')}`,
    `ignoring (dtype, ranks) ${recentRuns(chosen, 'ranks=""')}`,
  ];
  return `(${runs.map((run) => `${lastIn(chosen, metric)} and ${run}`).join(" or ")})`;
}

const failedChecks = `${latestIn(everything, "verdict", ['kind=~"check|prove"', 'verdict="fail"'])} == 1`;

/** Selects a speed that may be shown: it was not simulated, and neither its own run nor a check of
 * its target has failed. */
export function speedIn(scope: Scope, metric: string, ...matchers: string[]): string {
  const failedRuns = `${lastIn(scope, "verdict", ['verdict="fail"'])} == 1`;
  const all = latestIn(scope, metric, ['simulated=""', ...matchers]);
  return `(${all} unless ignoring (${withinRun}) ${failedRuns} unless on (target, branch) ${failedChecks})`;
}

export function speed(metric: string, ...matchers: string[]): string {
  return speedIn(chosen, metric, ...matchers);
}

/** Selects the commits that first appeared during the last `step`. */
export function newCommits(step: string): string {
  return `(${lastIn(chosen, "run_info", ['commit!=""'])} unless ${lastIn(chosen, "run_info", ['commit!=""'], step)})`;
}

/** Gives each run that has a new commit the value 1, and that commit as a label. */
function suspects(step: string): string {
  // The info metric names the branch even where that is no label of the run.
  const commits = `(${newCommits(step)} and ignoring (commit) ${runTimes} or max without (branch) (${newCommits(step)} unless ignoring (commit) ${runTimes}))`;
  const count = `count without (commit) (${commits})`;
  const several = `label_replace((${count} > 1) ^ 0, "commit", "one of several: zoom in", "", "")`;
  return `(${commits} and ignoring (commit) ${count} == 1 or ${several})`;
}

/** Selects the relative changes of `metric` that came with a new commit, and reach $change. */
export function changesByCommit(metric: string, ...matchers: string[]): string {
  const over = (range: string, step: string): string => {
    const change = `(${lastIn(chosen, metric, matchers)} / ${lastIn(chosen, metric, matchers, step)} - 1)`;
    const large = `(${change} and abs(${change}) >= $change)`;
    return `last_over_time((${large} * ignoring (bytes, placement, commit) group_left (commit) ${suspects(step)})[${range}:${step}])`;
  };
  // The last half hour is searched finely, so that a push shows at once and not a whole step later.
  return `((${over("30m", "2s")} or ${over("$__range", "$__interval")}) unless on (target, branch) ${failedChecks})`;
}
