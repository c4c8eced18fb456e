// What is said over any view: a trouble for as long as it lasts, and how an action went.

import { h } from "./dom.js";
import { moment } from "./format.js";
import { icon } from "./icons.js";
import { faultBox, prose } from "./parts.js";
import { session } from "./session.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(title: string, meaning: string, fault: import("./api.js").Fault) => Child} */
const banner = (title, meaning, fault) =>
  h(
    "div.banner",
    { role: "alert" },
    icon("warning"),
    h("p", {}, h("b", {}, title), " ", meaning),
    faultBox(fault),
  );

/** @returns {Child} */
export function banners() {
  const { outage, seen, graph } = session;
  return [
    outage && seen && banner("Not live.", `This is how things stood at ${moment(seen)}.`, outage),
    graph.project_error &&
      banner(
        "The saved project can't be loaded.",
        "The one before it keeps running, and is what shows here.",
        graph.project_error,
      ),
  ];
}

/** @returns {Child} */
export function toasts() {
  const { toast } = session;
  return h(
    "div.toasts",
    { role: "status" },
    toast &&
      h(
        "div.panel.toast",
        { class: toast.look },
        icon(toast.look),
        h(
          "div",
          {},
          h("p", {}, prose(toast.message)),
          toast.hint && h("p.muted", {}, prose(toast.hint)),
        ),
      ),
  );
}
