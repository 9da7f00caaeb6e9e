// Run by scripts/metrics-demo, which sets PROMETHEUS_URL and PUSHGATEWAY_URL.

import "./browser";

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import * as data from "@grafana/data";
import type { Dashboard, Panel } from "@grafana/grafana-foundation-sdk/dashboard";
import type { Dataquery } from "@grafana/grafana-foundation-sdk/prometheus";
import { dashboards, pathOf, textOf } from "./dashboards";

interface Series {
  metric: Record<string, string>;
  value: [number, string];
}

interface Results {
  targets: object[];
  measurements?: { target: string; bytes: number; in_place: boolean; seconds: number }[];
}

const day = 86_400;
const root = `${__dirname}/../../..`;
const now = (): number => Date.now() / 1000 + 1;

data.standardTransformersRegistry.setInit(() =>
  Object.values(data.standardTransformers)
    .filter((one, index, all) => all.findIndex((other) => other.id === one.id) === index)
    .map((one) => ({ id: one.id, name: one.name, transformation: () => Promise.resolve(one) }) as never),
);

async function ask<Answer>(path: string, parameters: Record<string, string>): Promise<Answer> {
  const reply = await fetch(`${process.env.PROMETHEUS_URL}/api/v1/${path}?${new URLSearchParams(parameters)}`);
  const body = (await reply.json()) as { data: Answer; error?: string };
  assert.equal(body.error, undefined, JSON.stringify(parameters));
  return body.data;
}

function expand(text: string, values: Record<string, string>): string {
  return text.replace(/\$(\w+)/g, (_, name: string) => values[name] ?? assert.fail(`no variable ${name}`));
}

/** Returns the variables as Grafana sets them when the dashboard opens, except for those in
 * `chosen`. */
async function variablesOf(dashboard: Dashboard, chosen: Record<string, string>) {
  const values: Record<string, string> = { __range: "14d", __interval: "20m" };
  for (const variable of dashboard.templating.list ?? []) {
    if (variable.type === "custom") values[variable.name] = String(variable.current?.value);
    if (variable.type !== "query") continue;
    const [, series = "", label] = /^label_values\((.*), (\w+)\)$/.exec(expand(String(variable.query), values)) ?? [];
    const options = await ask<string[]>(`label/${label}/values`, { "match[]": series });
    assert.ok(options.includes(chosen[variable.name] ?? options[0] ?? ""), `${variable.name} has ${options}`);
    values[variable.name] = chosen[variable.name] ?? variable.allValue ?? String(options.at(-1));
  }
  return values;
}

/** Builds the frame that Grafana's Prometheus data source makes from a table query. */
function frameOf(result: Series[]) {
  const labels = [...new Set(result.flatMap((series) => Object.keys(series.metric)))].sort();
  return data.toDataFrame({
    fields: [
      { name: "Time", type: data.FieldType.time, values: result.map((series) => series.value[0] * 1000) },
      ...labels.map((name) => ({ name, type: data.FieldType.string, values: result.map((series) => series.metric[name] ?? "") })),
      { name: "Value", type: data.FieldType.number, values: result.map((series) => Number(series.value[1])) },
    ],
  });
}

function panelOf(name: string, title: string): Panel {
  return (dashboards[name]?.panels as Panel[]).find((one) => one.title?.startsWith(title)) ?? assert.fail(title);
}

/** Returns what a panel's own query gives `later` seconds from now, with the variables in `chosen`. */
async function rowsOf(name: string, title: string, chosen: Record<string, string> = {}, later = 0): Promise<Series[]> {
  const values = { ...(await variablesOf(dashboards[name] as Dashboard, {})), ...chosen };
  const query = expand((panelOf(name, title).targets as Dataquery[])[0]?.expr ?? "", values);
  return (await ask<{ result: Series[] }>("query", { query, time: `${now() + later}` })).result;
}

function lockstep(words: string): string {
  return execFileSync(`${root}/build/bin/lockstep`, words.split(" "), { encoding: "utf8", stdio: "pipe" });
}

/** Pushes results as if they were made `age` seconds ago, and waits until Prometheus has them. */
async function push(results: Results, flags: string, age = 0): Promise<void> {
  const time = Math.floor(Date.now() / 1000) - age;
  const dated = { ...results, time: new Date(time * 1000).toISOString().replace(".000", "") };
  const folder = mkdtempSync(`${tmpdir()}/lockstep-`);
  writeFileSync(`${folder}/results.json`, JSON.stringify(dated));
  lockstep(`export ${folder}/results.json --push ${process.env.PUSHGATEWAY_URL} ${flags}`);
  rmSync(folder, { recursive: true });
  const pushedAt = Date.now() / 1000;
  const query = `max(timestamp(up)) > ${pushedAt}`;
  while ((await ask<{ result: Series[] }>("query", { query })).result.length === 0) await sleep(100);
}

/** Returns the results with ring's time at 1 MiB, out of place, multiplied by `factor`. */
function slowed(results: Results, factor: number): Results {
  const copy = structuredClone(results);
  for (const one of copy.measurements ?? []) {
    if (one.target === "ring" && one.bytes === 1 << 20 && !one.in_place) one.seconds *= factor;
  }
  return copy;
}

function withVerdict(results: Results, verdict: string): Results {
  return { ...results, targets: results.targets.map((target) => ({ ...target, verdict })) };
}

let bench: Results;
let check: Results;

before(async () => {
  bench = JSON.parse(lockstep("bench ring tree -d f64 -b 1K -e 1M -f 32 -N 1 --json -")) as Results;
  check = JSON.parse(lockstep("check ring --ranks 2 --cases 20 --json -")) as Results;
  // One runner's metrics have a label for the branch, and the other's only record it.
  for (const [commit, factor] of [["first", 1], ["second", 1.5], ["third", 1.5]] as const) {
    await push(slowed(bench, factor), `--label runner=demo --label branch=main --commit ${commit}`);
    await push(slowed(bench, factor), `--label runner=other --branch main --commit ${commit}`);
    await sleep(2000);
  }
  const script = JSON.parse(readFileSync(`${root}/harness/tests/samples/script-1.json`, "utf8")) as Results;
  await push(script, "--label runner=demo --label branch=main");
});

async function shown(panel: Panel, values: Record<string, string>, time: number) {
  const [target] = panel.targets as Dataquery[];
  const query = expand(target?.expr ?? "", values);
  const { result } = await (target?.range
    ? ask<{ result: Series[] }>("query_range", { query, start: `${time - 14 * day}`, end: `${time}`, step: "3600" })
    : ask<{ result: Series[] }>("query", { query, time: `${time}` }));
  assert.ok(result.length > 0, `nothing in '${panel.title}': ${query}`);
  if (!panel.transformations) return undefined;
  const frames = data.transformDataFrame(panel.transformations as data.DataTransformerConfig[], [frameOf(result)]);
  return new Promise<data.DataFrame | undefined>((resolve, reject) =>
    frames.subscribe({ next: ([first]) => resolve(first), error: reject }),
  );
}

for (const [name, dashboard] of Object.entries(dashboards)) {
  const panels = dashboard.panels as Panel[];

  test(`${name}.json is what the SDK generates`, () => {
    assert.equal(readFileSync(pathOf(name), "utf8"), textOf(dashboard), "run: npm run generate");
  });

  test(`${name} has descriptions, and units that Grafana knows`, () => {
    for (const panel of panels) {
      assert.ok(panel.description, panel.title);
      assert.ok((panel.fieldConfig?.defaults.unit ?? "") in data.getValueFormatterIndex(), panel.title);
    }
  });

  for (const [when, later, chosen] of [
    ["as it opens", 0, {}],
    ["with filters", 0, { runner: "demo", branch: "main", target: name === "compression" ? "planted:sound-int8" : "ring", ranks: "2" }],
    ["a week after the last run", 7 * day, {}],
  ] as const) {
    test(`every panel of ${name} has data ${when}`, async () => {
      const values = await variablesOf(dashboard, chosen);
      for (const panel of panels) {
        // Three pushes within seconds cannot be told apart a week later, without zooming in.
        if (later > 0 && panel.title?.startsWith("Commits")) continue;
        const own: Record<string, string> = panel.title?.startsWith("Scripts") ? { target: ".*" } : { bytes: panel.title?.includes("side by side") ? "1024" : (values.bytes ?? "") };
        const frame = await shown(panel, { ...values, ...own }, now() + later);
        if (panel.type !== "trend") continue;
        const [x, ...curves] = frame?.fields ?? [];
        assert.equal(x?.name, panel.options.xField, panel.title);
        assert.equal(x?.type, "number");
        assert.deepEqual(x.values, [...new Set<number>(x.values)].sort((a, b) => a - b), panel.title);
        assert.ok(curves.length > 0);
        for (const curve of curves) assert.ok(curve.type === "number" && curve.values.some((value) => value > 0), curve.name);
      }
    });
  }
}

test("the planted fault shows under its property, and unseen traffic as skipped", async () => {
  const dashboard = dashboards.correctness as Dashboard;
  const panel = panelOf("correctness", "Verdicts by target");
  const fields = (await shown(panel, await variablesOf(dashboard, {}), now()))?.fields ?? [];
  const cell = (target: string, property: string) =>
    fields.find((field) => field.name === property)?.values[fields[0]?.values.indexOf(target) ?? -1];
  assert.deepEqual([cell("planted:lost-tail", "result"), cell("ring", "result"), cell("auto@shm", "traffic")], [2, 0, 1]);
});

test("the performance dashboard has a curve for each of the other collectives", async () => {
  const dashboard = dashboards.performance as Dashboard;
  const panel = panelOf("performance", "Bus bandwidth by size");
  for (const collective of ["all_to_all", "reduce", "gather", "scatter", "send_recv"]) {
    const frame = await shown(panel, await variablesOf(dashboard, { collective }), now());
    assert.deepEqual(frame?.fields.slice(1).map((curve) => curve.name.includes(collective)), [true], collective);
  }
});

test("the commit that made one size slower is named, and no other", async () => {
  // An hour later, the pushes are found by the steps of the dashboard's own range.
  for (const rows of [await rowsOf("performance", "Commits"), await rowsOf("performance", "Commits", { __range: "2h", __interval: "2s" }, 3600)]) {
    assert.deepEqual(
      rows.map(({ metric, value }) => [metric.runner, metric.commit, metric.target, metric.bytes, metric.placement, Number(value[1]).toFixed(2)]).sort(),
      ["demo", "other"].map((runner) => [runner, "second", "ring", "1048576", "out-of-place", "0.50"]),
    );
  }
});

test("every commit is marked", async () => {
  const dashboard = dashboards.performance as Dashboard;
  const marks = dashboard.annotations?.list?.[0] as { expr?: string };
  const { result } = await ask<{ result: Series[] }>("query", { query: expand(marks.expr ?? "", await variablesOf(dashboard, {})) });
  assert.deepEqual(result.map((series) => series.metric.commit).sort(), ["first", "second", "third"]);
});

test("targets and runners are shown as ratios", async () => {
  const ratios = await rowsOf("performance", "Times as fast as", { versus: "tree", target: "ring", runner: "other", placement: "in-place" });
  const seconds = (target: string) => bench.measurements?.find((one) => one.target === target && one.bytes === 1024 && one.in_place)?.seconds ?? NaN;
  assert.equal(Number(ratios.find((row) => row.metric.bytes === "1024")?.value[1]).toFixed(6), (seconds("tree") / seconds("ring")).toFixed(6));

  for (const [runner, factor] of [["a", 1], ["b", 1], ["slow", 8]] as const) await push(slowed(bench, factor), `--label runner=${runner} --label branch=fleet`);
  const fleet = await rowsOf("performance", "Runners against", { branch: "fleet", runner: "slow", target: "ring", placement: "out-of-place" });
  assert.deepEqual(fleet.map((row) => Number(row.value[1]).toFixed(3)), ["2.000"]);
});

test("a run that the gateway still serves is not shown once it is old", async () => {
  const curves = async () => (await rowsOf("performance", "Latency by size", { runner: "retired" })).length;
  await push(bench, "--label runner=retired", 7 * day);
  assert.ok((await curves()) > 0);
  await push(bench, "--label runner=retired", 9 * day);
  assert.equal(await curves(), 0);
});

test("a target shows no speed until its check passes again", async () => {
  const targets = async () => (await rowsOf("performance", "Peak", { branch: "wrong" })).map((row) => row.metric.target).sort();
  await push(bench, "--label branch=wrong");
  await push(withVerdict(check, "fail"), "--label branch=wrong");
  assert.deepEqual(await targets(), ["tree"]);
  await push(check, "--label branch=wrong");
  assert.deepEqual(await targets(), ["ring", "tree"]);
});

test("a violation raises its alert, until it is two days old or a later run passes", async () => {
  const { groups } = await ask<{ groups: { rules: { name: string; query: string }[] }[] }>("rules", {});
  const query = groups[0]?.rules.find((rule) => rule.name === "LockstepViolation")?.query ?? "";
  const firing = async (runner: string) =>
    (await ask<{ result: Series[] }>("query", { query })).result.filter((row) => row.metric.runner === runner && row.metric.kind === "check").map((row) => row.metric.target);
  assert.deepEqual(await firing("demo"), ["planted:lost-tail"]);
  for (const [verdict, age, expected] of [["fail", 2 * day + 60, []], ["fail", 2 * day - 600, ["ring"]], ["pass", 0, []]] as const) {
    await push(withVerdict(check, verdict), "--label runner=nightly", age);
    assert.deepEqual(await firing("nightly"), expected, `${verdict}, ${age} s old`);
  }
});
