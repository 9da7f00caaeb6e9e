// Grafana's data library expects a browser, and must be imported after this.

import { JSDOM } from "jsdom";

const { window } = new JSDOM("", { url: "http://localhost" });
for (const [name, value] of Object.entries({ window, document: window.document, navigator: window.navigator })) {
  Object.defineProperty(globalThis, name, { value, configurable: true });
}
