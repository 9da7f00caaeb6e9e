// Run by scripts/metrics-demo, which sets PROMETHEUS_URL.

import "./browser";

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as data from "@grafana/data";
import type { Dashboard, Panel } from "@grafana/grafana-foundation-sdk/dashboard";
import type { Dataquery } from "@grafana/grafana-foundation-sdk/prometheus";
import { dashboards, pathOf, textOf } from "./dashboards";

interface Series {
  metric: Record<string, string>;
  value: [number, string];
}

const day = 86_400;
const now = Date.now() / 1000 + 1;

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
  const values: Record<string, string> = {};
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

  for (const [when, time, chosen] of [
    ["as it opens", now, {}],
    ["with filters", now, { runner: "demo", branch: "main", target: name === "compression" ? "planted:sound-int8" : "ring", ranks: "2" }],
    ["a week after the last run", now + 7 * day, {}],
  ] as const) {
    test(`every panel of ${name} has data ${when}`, async () => {
      const values = await variablesOf(dashboard, chosen);
      for (const panel of panels) {
        const frame = await shown(panel, values, time);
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
  const panel = (dashboard.panels as Panel[]).find((one) => one.title?.includes("property")) as Panel;
  const fields = (await shown(panel, await variablesOf(dashboard, {}), now))?.fields ?? [];
  const cell = (target: string, property: string) =>
    fields.find((field) => field.name === property)?.values[fields[0]?.values.indexOf(target) ?? -1];
  assert.deepEqual([cell("planted:lost-tail", "result"), cell("ring", "result"), cell("auto@shm", "traffic")], [2, 0, 1]);
});

test("the performance dashboard has a curve for each of the other collectives", async () => {
  const dashboard = dashboards.performance as Dashboard;
  const panel = (dashboard.panels as Panel[]).find((one) => one.title === "Bus bandwidth by size") as Panel;
  for (const collective of ["all_to_all", "reduce", "gather", "scatter", "send_recv"]) {
    const frame = await shown(panel, await variablesOf(dashboard, { collective }), now);
    assert.deepEqual(frame?.fields.slice(1).map((curve) => curve.name.includes(collective)), [true], collective);
  }
});

test("the planted fault raises its alert", async () => {
  const { groups } = await ask<{ groups: { rules: { name: string; query: string }[] }[] }>("rules", {});
  const query = groups[0]?.rules.find((rule) => rule.name === "LockstepViolation")?.query ?? "";
  const { result } = await ask<{ result: Series[] }>("query", { query });
  assert.deepEqual(result.map((series) => series.metric.target), ["planted:lost-tail"]);
});
