// The views, the tables by collection, and whether the page is live.

import { token } from "./api.js";
import { h } from "./dom.js";
import { bare, brief, collection } from "./format.js";
import { icon } from "./icons.js";
import { current, go, link } from "./route.js";
import { redraw, session } from "./session.js";
import { STUCK, stateName } from "./states.js";

/** @typedef {import("./dom.js").Child} Child */

const THEME = "tablecast.theme";

let sought = "";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/** Going back to the system's theme forgets the choice, so the page follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(THEME) === other) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, other);
  applyTheme();
}

function signOut() {
  token.forget();
  location.reload();
}

/** @returns {Child} */
function liveness() {
  /** @type {(look: string, text: string) => Child} */
  const light = (look, text) => h("span.live", { role: "status", class: look }, text);
  if (session.outage) return light("failed", "Reconnecting");
  if (session.graph.project_error) return light("failed", "Old project");
  return session.seen ? light("fresh", "Live") : light("new", "Connecting");
}

/** @returns {Child} */
export function sidebar() {
  const route = current();
  const failed = session.graph.functions.filter((fn) => fn.state === "failed").length;
  /** @type {(view: string, name: import("./icons.js").Icon, ...label: Child[]) => Child} */
  const item = (view, name, ...label) =>
    h(
      "a.item",
      { href: link(view), "aria-current": route.view === view && "page" },
      icon(name),
      label,
    );
  /** @type {(label: string, name: import("./icons.js").Icon, props: import("./dom.js").Props) => Child} */
  const tool = (label, name, props) =>
    h("button.square.quiet", { ...props, title: label, "aria-label": label }, icon(name));
  return h(
    "aside.sidebar",
    {},
    h(
      "a.brand",
      { href: link("") },
      h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }),
      "Tablecast",
    ),
    h(
      "nav.views",
      { "aria-label": "Views" },
      item("", "graph", h("span", {}, "Graph")),
      item(
        "runs",
        "runs",
        h("span", {}, "Runs"),
        failed > 0 && h("small.failed", {}, `${failed} failed`),
      ),
      item("sql", "sql", h("span", {}, "SQL")),
    ),
    tables(route.view === "tables" ? route.name : null),
    h(
      "footer",
      {},
      liveness(),
      tool("Keys", "keyboard", { popovertarget: "keys" }),
      tool("Light or dark", "theme", { id: "theme", onclick: switchTheme }),
      token.get() && tool("Sign out", "leave", { onclick: signOut }),
    ),
  );
}

/** @type {(open: string | null) => Child} */
function tables(open) {
  const found = session.graph.tables.filter(({ name }) =>
    name.toLowerCase().includes(sought.toLowerCase()),
  );
  const seek = (/** @type {string} */ text) => {
    sought = text;
    redraw();
  };
  const input = h("input", {
    id: "find",
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
    autocomplete: "off",
    value: sought,
    oninput: ({ target }) => seek(target.value),
    onkeydown: ({ key, target }) => {
      if (key !== "Enter" || !found.length) return;
      go(link("tables", (found.find(({ name }) => bare(name) === sought) ?? found[0]).name));
      target.blur();
      seek("");
    },
  });
  const item = (/** @type {import("./api.js").Table} */ { name, version, state }) =>
    h(
      "a.item",
      { href: link("tables", name), title: name, "aria-current": name === open && "page" },
      h("span", {}, bare(name)),
      state &&
        (STUCK.includes(state) || state === "orphaned") &&
        h("i", { class: state, role: "img", title: stateName(state) }, icon(state)),
      h("small", {}, brief(version.rows)),
    );
  const groups = [...Map.groupBy(found, ({ name }) => collection(name))];
  return [
    h("label.search", {}, icon("search"), input, h("kbd", {}, "/")),
    h(
      "nav.tables",
      { "aria-label": "Tables" },
      groups.map(([name, members]) => [h("h2", {}, name), members.map(item)]),
      session.seen &&
        !found.length &&
        h("p.faint", {}, sought ? "No table matches" : "No tables yet"),
    ),
  ];
}
