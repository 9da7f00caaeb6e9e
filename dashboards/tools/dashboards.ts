import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import { against, board, choice, commitMarks, figure, filter, grid, listing, oneOf, overTime, standings } from "./panels";
import { allRunners, changesByCommit, latest, latestByWorld, newCommits, runTimes, speed, speedIn, versus } from "./queries";

function performance(): Dashboard {
  const what = 'collective=~"$collective", dtype=~"$dtype"';
  const placed = [what, 'placement="$placement"'];
  const curve = ["target", "collective", "dtype", "op", "ranks", "root", "flags", "runner", "branch", "kind"];
  const bandwidth = "collective_bus_bandwidth_bytes_per_second";
  const measures = [
    { metric: bandwidth, name: "Bus bandwidth", unit: "Bps", about: "As nccl-tests defines it." },
    { metric: "collective_latency_seconds", name: "Latency", unit: "s", about: "One call: on the slowest rank for bench, unless -a says otherwise, and the mean over the ranks for most imports." },
    { metric: "collective_efficiency_ratio", name: "Efficiency", unit: "percentunit", about: "Bus bandwidth over the link's." },
  ];
  const series = "lockstep_collective_latency_seconds";
  const variables = [
    filter("collective", series),
    filter("dtype", series),
    choice("placement", series),
    choice("bytes", `${series}{runner=~"$runner", branch=~"$branch", target=~"$target"}`).label("size"),
    choice("target", series, "versus").label("against"),
    oneOf("change", ["0.1", "0.03", "0.05", "0.25"]).label("least change").description("The share by which a time must change for its commit to be listed."),
  ];
  const latency = "collective_latency_seconds";
  const ours = speed(latency, ...placed);
  // A flag may have meant nothing to the other target, as -R means nothing to MPI.
  const timesAsFast =
    `(${speedIn(versus, latency, ...placed)} / ignoring (target) group_right () ${ours}` +
    ` or ${speedIn(versus, latency, ...placed, 'flags=""')} / ignoring (target, flags) group_right () ${ours})`;
  const fleet = `quantile without (runner, instance) (0.5, ${speedIn(allRunners, latency, ...placed)})`;
  const made = board("performance", "collective performance", variables, [
    listing(
      {
        title: "Commits at which a size changed",
        description: "The change in time from the run before; a positive one is slower. No noise is allowed for, so raise the least change on a busy runner.",
        unit: "percentunit",
        expr: `max by (commit, bytes, placement, ${curve.join(", ")}) (${changesByCommit(latency, what)})`,
      },
      "change", 0,
    ).span(24),
    ...measures.flatMap(({ metric, name, unit, about }) => [
      against(
        { title: `${name} by size`, description: `${about} The latest run of each.`, unit, expr: speed(metric, ...placed) },
        "bytes", "bytes", curve, unit === "s",
      ),
      overTime(
        { title: `${name} at $bytes bytes`, description: about, unit, expr: speed(metric, ...placed, 'bytes="$bytes"') },
        curve,
      ),
    ]),
    against(
      {
        title: "Tail by size",
        description: "The 99th percentile of single calls, over the median.",
        unit: "none",
        expr: `${speed("collective_latency_p99_seconds", ...placed)} / ${speed("collective_latency_seconds", ...placed)}`,
      },
      "bytes", "bytes", curve,
    ),
    listing(
      {
        title: "Peak bus bandwidth",
        description: "At the best size. A kind of bench is measured by Lockstep, and import comes from a log.",
        unit: "Bps",
        expr: `max by (${curve.join(", ")}) (${speed(bandwidth, ...placed)})`,
      },
      "peak",
    ),
    against(
      { title: "Times as fast as $versus", description: "From the latest run of each, on the same runner.", unit: "none", expr: timesAsFast },
      "bytes", "bytes", curve,
    ),
    overTime(
      {
        title: "Times as fast side by side, at $bytes bytes",
        description: "From targets that one bench timed in turn. A busy runner moves this far less than the times.",
        unit: "none",
        expr: speed("collective_speedup_ratio", ...placed, 'bytes="$bytes"'),
      },
      [...curve, "versus"],
    ),
    listing(
      {
        title: "Runners against the fleet",
        description: "Each runner's time over that of the median runner, in geometric mean over the sizes.",
        unit: "percentunit",
        expr: `exp(avg by (${curve.join(", ")}) (ln(${ours} / ignoring (runner, instance) group_left () ${fleet})))`,
      },
      "time", 1.1,
    ).span(24),
  ]);
  return { ...made, annotations: { list: [commitMarks(`max by (commit) (${newCommits("$__interval")})`)] } };
}

/** Gives each target and property a value that `standings` maps. */
function verdictsByProperty(...matchers: string[]): string {
  const any = (metric: string, matcher: string): string => `(sum by (target, property) (${latest(metric, matcher, ...matchers)}) > 0) * 0`;
  return `${any("findings", 'severity="violation"')} + 2 or ${any("property_cases", 'outcome="held"')} or ${any("property_cases", 'outcome="skipped"')} + 1`;
}

function correctness(): Dashboard {
  const run = "target, kind, strategy, simulated, runner, branch";
  const verdict = (word: string): string => `max by (${run}) (${latest("verdict", `verdict="${word}"`)})`;
  const age = `time() - max by (runner) (${runTimes})`;
  const aDayAndAHalf = 36 * 3600;
  return board("correctness", "correctness", [], [
    figure({ title: "Failing", description: "Latest runs with a violation.", unit: "none", expr: `sum(${verdict("fail")})` }, 1),
    figure({ title: "Could not run", description: "Latest runs that showed less than was asked.", unit: "none", expr: `sum(${verdict("skipped")})` }, 1),
    figure({ title: "Cases", description: "In the latest runs, on real processors and GPUs.", unit: "short", expr: `sum(${latest("cases", 'simulated=""')})` }).span(3),
    figure({ title: "Simulated", description: "Cases on simulated GPUs, in the latest runs.", unit: "short", expr: `sum(${latest("cases", 'simulated="true"')}) or vector(0)` }).span(3),
    figure({ title: "Quietest runner", description: "The age of its last run.", unit: "s", expr: `max(${age})` }, aDayAndAHalf),
    grid(
      {
        title: "Verdicts by target and property",
        description: "Skipped where no case could judge the property. Known findings do not fail.",
        unit: "none",
        expr: verdictsByProperty(),
      },
      "target", "property",
    ),
    listing(
      { title: "Verdicts by run", description: "The latest of each.", unit: "none", expr: `clamp_max(2 * ${verdict("fail")} + ${verdict("skipped")}, 2)` },
      "verdict",
    ).mappings(standings),
    listing({ title: "Age of the last run", description: "By runner.", unit: "s", expr: age }, "age", aDayAndAHalf),
    overTime(
      { title: "Cases run", description: "A fall means that less is being checked.", unit: "short", expr: `sum by (${run}) (${latest("cases")})` },
      ["target", "kind", "runner", "branch"],
    ),
    overTime(
      { title: "Cases skipped", description: "A skip is not a pass.", unit: "short", expr: `sum by (${run}) (${latest("skipped_cases")})` },
      ["target", "kind", "runner", "branch"],
    ),
    overTime(
      { title: "Findings", description: "Those not accepted as known.", unit: "none", expr: `sum by (target, severity) (${latest("findings")})` },
      ["target", "severity"],
    ),
    against(
      { title: "Traffic by world", description: "What the busiest rank sends, over what a ring does.", unit: "none", expr: latestByWorld("traffic_ring_ratio") },
      "ranks", "none", ["target"],
    ),
  ]);
}

function training(): Dashboard {
  const setting = ["target", "strategy", "simulated", "runner", "branch"];
  const world = [...setting, "ranks"];
  const efficiency = "training_scaling_efficiency_ratio";
  const step = "training_step_seconds";
  return board("training", "training", [], [
    against(
      { title: "Scaling efficiency by world", description: "Weak and strong, against one rank.", unit: "percentunit", expr: speed(efficiency) },
      "ranks", "none", [...setting, "study"],
    ),
    overTime(
      { title: "Scaling efficiency", description: "Weak and strong, against one rank.", unit: "percentunit", expr: speed(efficiency, 'ranks!="1"') },
      [...world, "study"],
    ),
    overTime(
      { title: "Communication hidden", description: "The share that overlap with the backward pass saves.", unit: "percentunit", expr: speed("training_overlap_hidden_ratio") },
      world,
    ),
    against(
      { title: "Step time by bucket size", description: "Small buckets overlap more, and pay more latency.", unit: "s", expr: speed(step, 'study="bucket"') },
      "bucket_bytes", "bytes", world,
    ),
    overTime(
      { title: "Traffic", description: "What the busiest rank sends in one step.", unit: "bytes", expr: latest("training_sent_bytes") },
      world,
    ),
    overTime(
      { title: "Step time", description: "On the slowest rank.", unit: "s", expr: speed(step, 'study=~"weak|"') },
      [...world, "kind"],
    ),
    overTime(
      { title: "Stragglers", description: "The working time of the slowest rank, over the mean of all.", unit: "percentunit", expr: speed("training_straggler_ratio", 'ranks!="1"') },
      [...world, "kind"],
    ),
    listing(
      { title: "Slowest rank", description: "In the latest run.", unit: "none", expr: `max by (${world.join(", ")}, kind) (${speed("training_slowest_rank", 'ranks!="1"')})` },
      "rank",
    ),
    overTime(
      { title: "Gradient error", description: "The largest difference from one process.", unit: "sci", expr: latest("training_gradient_error") },
      world,
    ),
    listing(
      { title: "Replica difference", description: "Anything but 0 is a violation.", unit: "sci", expr: `max by (${world.join(", ")}) (${latest("training_replica_difference")})` },
      "difference", Number.MIN_VALUE,
    ),
    grid(
      { title: "Scripts: checks by property", description: "Of PyTorch scripts against one process. Skipped where a property could not be judged.", unit: "none", expr: verdictsByProperty('strategy="script"') },
      "target", "property",
    ),
    overTime(
      { title: "Scripts: gradient error", description: "The distance from the gradient of one process, over that gradient's length.", unit: "sci", expr: latest("training_gradient_error_ratio") },
      world,
    ),
    overTime(
      { title: "Scripts: gradients reduced", description: "The elements reduced in a step, over the parameters. Above 100%, some are reduced twice.", unit: "percentunit", expr: latest("training_reduced_parameters_ratio") },
      world,
    ),
  ]);
}

function compression(): Dashboard {
  const run = ["target", "dtype", "kind", "simulated", "runner", "branch"];
  const world = [...run, "ranks"];
  const noise = { title: "Signal to noise", description: "The power of the exact sums over that of the errors.", unit: "dB", expr: latestByWorld("lossy_signal_to_noise_decibels") };
  const error = { title: "Worst error", description: "As a share of the declared format's bound.", unit: "percentunit", expr: latestByWorld("lossy_error_bound_ratio") };
  const bias = (metric: string): string => `max by (${world.join(", ")}) (abs(${latestByWorld(metric)}))`;
  const loss = (metric: string, name: string): string => `label_replace(${latest(metric)}, "run", "${name}", "", "")`;
  const exact = latest("training_exact_loss");
  const biasedFrom = 0.3;
  return board("compression", "compression", [], [
    against({ ...noise, title: "Signal to noise by world" }, "ranks", "none", run),
    overTime(noise, world),
    against({ ...error, title: "Worst error by world" }, "ranks", "none", run),
    overTime(error, world),
    listing({ title: "Bias", description: "The mean error over its RMS, in either direction.", unit: "none", expr: bias("lossy_bias_ratio") }, "bias", biasedFrom),
    listing(
      { title: "Bias toward zero", description: "The same, toward zero or away from it. Truncation gives 0.87.", unit: "none", expr: bias("lossy_bias_toward_zero_ratio") },
      "bias", biasedFrom,
    ),
    overTime(
      { title: "Bytes sent", description: "By the busiest rank, over an uncompressed ring.", unit: "percentunit", expr: latestByWorld("lossy_sent_ring_ratio") },
      world,
    ),
    overTime(
      {
        title: "Final loss",
        description: "Of training with compressed gradients, beside an exact run.",
        unit: "none",
        expr: `(${loss("training_loss", "compressed")} and ignoring (run) ${exact}) or ${loss("training_exact_loss", "exact")}`,
      },
      ["target", "strategy", "ranks", "run"],
    ),
  ]);
}

export const dashboards: Record<string, Dashboard> = {
  performance: performance(),
  correctness: correctness(),
  compression: compression(),
  training: training(),
};

export function pathOf(name: string): string {
  return `${__dirname}/../../grafana/${name}.json`;
}

export function textOf(dashboard: Dashboard): string {
  return JSON.stringify(dashboard, null, 2) + "\n";
}
