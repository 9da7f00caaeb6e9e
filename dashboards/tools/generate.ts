import { writeFileSync } from "node:fs";
import { dashboards, pathOf, textOf } from "./dashboards";

for (const [name, dashboard] of Object.entries(dashboards)) writeFileSync(pathOf(name), textOf(dashboard));
