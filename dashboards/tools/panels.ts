// The kinds of panel and variable that the dashboards use, from Grafana's own builders.

import * as common from "@grafana/grafana-foundation-sdk/common";
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import * as trend from "@grafana/grafana-foundation-sdk/trend";

export interface Spec {
  title: string;
  description: string;
  unit: string;
  expr: string;
}

export type Panel = stat.PanelBuilder | table.PanelBuilder | timeseries.PanelBuilder | trend.PanelBuilder;

const datasource = { type: "prometheus", uid: "${datasource}" };

function query(expr: string): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder().refId("A").datasource(datasource).expr(expr);
}

function rows(expr: string): prometheus.DataqueryBuilder {
  return query(expr).instant().format(prometheus.PromQueryFormat.Table);
}

function described<Kind extends Panel>(panel: Kind, spec: Spec): Kind {
  panel.title(spec.title).description(spec.description).unit(spec.unit).datasource(datasource);
  return panel;
}

function legend(): common.VizLegendOptionsBuilder {
  return new common.VizLegendOptionsBuilder()
    .showLegend(true)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);
}

function redFrom(limit: number | null): dashboard.ThresholdsConfigBuilder {
  const steps: dashboard.Threshold[] = [{ value: null, color: limit === null ? "text" : "green" }];
  if (limit !== null) steps.push({ value: limit, color: "red" });
  return new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps);
}

export function figure(spec: Spec, limit: number | null = null): Panel {
  return described(new stat.PanelBuilder(), spec)
    .withTarget(query(spec.expr).instant())
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]))
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(redFrom(limit))
    .span(6)
    .height(4);
}

export function overTime(spec: Spec, labels: string[]): Panel {
  const name = labels.map((label) => `{{${label}}}`).join(" ");
  return described(new timeseries.PanelBuilder(), spec)
    .withTarget(query(spec.expr).range().legendFormat(name))
    .lineInterpolation(common.LineInterpolation.StepAfter)
    .min(0)
    .legend(legend())
    .span(12)
    .height(9);
}

/** Plots one curve for each combination of `labels`, against the number in the label `x`. */
export function against(spec: Spec, x: string, xUnit: string, labels: string[], logarithmic = false): Panel {
  const joined = `label_join(${spec.expr}, "curve", " ", ${labels.map((label) => `"${label}"`).join(", ")})`;
  const field = `${x}\\curve`;
  const scale = new common.ScaleDistributionConfigBuilder();
  return described(new trend.PanelBuilder(), spec)
    .withTarget(rows(`avg by (curve, ${x}) (${joined})`))
    .transformations([
      {
        id: "groupingToMatrix",
        options: { rowField: x, columnField: "curve", valueField: "Value", emptyValue: "null" },
      },
      { id: "convertFieldType", options: { conversions: [{ targetField: field, destinationType: "number" }] } },
      { id: "sortBy", options: { sort: [{ field }] } },
    ])
    .xField(field)
    .overrideByName(field, [
      { id: "unit", value: xUnit },
      { id: "custom.scaleDistribution", value: { type: "log", log: 2 } },
    ])
    .scaleDistribution(
      logarithmic ? scale.type(common.ScaleDistribution.Log).log(10) : scale.type(common.ScaleDistribution.Linear),
    )
    .showPoints(common.VisibilityMode.Always)
    .spanNulls(true)
    .legend(legend())
    .span(12)
    .height(9);
}

/** Makes a table with one row for each series, sorted with the largest value first. */
export function listing(spec: Spec, heading: string, limit: number | null = null): table.PanelBuilder {
  return described(new table.PanelBuilder(), spec)
    .withTarget(rows(spec.expr))
    .transformations([
      { id: "sortBy", options: { sort: [{ field: "Value", desc: true }] } },
      { id: "organize", options: { excludeByName: { Time: true }, renameByName: { Value: heading } } },
    ])
    .thresholds(redFrom(limit))
    .overrideByName(heading, [{ id: "custom.cellOptions", value: { type: "color-text" } }])
    .span(12)
    .height(9);
}

export const standings: dashboard.ValueMapping[] = [
  {
    type: dashboard.MappingType.ValueToText,
    options: {
      0: { text: "pass", color: "green" },
      1: { text: "skipped", color: "orange" },
      2: { text: "FAIL", color: "red" },
    },
  },
];

/** Makes a table with one cell for each combination of two labels. The expression must give a value
 * that `standings` maps. */
export function grid(spec: Spec, rowField: string, columnField: string): Panel {
  return described(new table.PanelBuilder(), spec)
    .withTarget(rows(spec.expr))
    .transformations([
      { id: "groupingToMatrix", options: { rowField, columnField, valueField: "Value", emptyValue: "null" } },
    ])
    .mappings(standings)
    .thresholds(redFrom(null))
    .overrideByFieldType("number", [{ id: "custom.cellOptions", value: { type: "color-text" } }])
    .span(24)
    .height(9);
}

/** Marks the times at which the query has a series with a new commit. */
export function commitMarks(expr: string): dashboard.AnnotationQuery {
  return new dashboard.AnnotationQueryBuilder()
    .name("commits")
    .datasource(datasource)
    .enable(true)
    .iconColor("purple")
    .expr(expr)
    .step("1m")
    .titleFormat("{{commit}}")
    .build();
}

/** Makes a variable with fixed values, of which the first is the default. */
export function oneOf(name: string, values: [string, ...string[]]): dashboard.CustomVariableBuilder {
  return new dashboard.CustomVariableBuilder(name)
    .values(values.join(","))
    .options(values.map((value) => ({ text: value, value, selected: value === values[0] })))
    .current({ text: values[0], value: values[0] });
}

export function choice(label: string, series: string, name = label): dashboard.QueryVariableBuilder {
  const definition = `label_values(${series}, ${label})`;
  return new dashboard.QueryVariableBuilder(name)
    .datasource(datasource)
    .query(definition)
    .definition(definition)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.NumericalDesc);
}

/** Makes a variable that can select several values. Its "All" also matches series that lack the
 * label. */
export function filter(label: string, series: string): dashboard.QueryVariableBuilder {
  return choice(label, series)
    .sort(dashboard.VariableSort.NaturalAsc)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });
}

export function board(
  name: string,
  title: string,
  more: (dashboard.QueryVariableBuilder | dashboard.CustomVariableBuilder)[],
  panels: Panel[],
): dashboard.Dashboard {
  const made = new dashboard.DashboardBuilder(`Lockstep: ${title}`)
    .uid(`lockstep-${name}`)
    .tags(["lockstep"])
    .time({ from: "now-14d", to: "now" })
    .refresh("5m")
    .link(new dashboard.DashboardLinkBuilder("Lockstep").type(dashboard.DashboardLinkType.Dashboards).tags(["lockstep"]).keepTime(true))
    .variables([
      new dashboard.DatasourceVariableBuilder("datasource").label("data source").type("prometheus"),
      ...["runner", "branch", "target"].map((label) => filter(label, "lockstep_verdict")),
      filter("ranks", '{__name__=~"lockstep_verdict|lockstep_traffic_ring_ratio"}').label("world"),
      ...more,
      oneOf("lookback", ["8d", "2d", "30d"]).label("look back").description("How long after its own timestamp a run counts as the latest."),
    ]);
  panels.forEach((panel, index) => made.withPanel(panel.id(index + 1)));
  return made.build();
}
