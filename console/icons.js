import { svg } from "./dom.js";

/** Strokes on a grid of 16. */
const PATHS = {
  advice: "M6 12.5h4M6.7 14.5h2.6M6 10.5C6 9 4 8.5 4 5.8a4 4 0 0 1 8 0C12 8.5 10 9 10 10.5z",
  chevron: "m6 4 4 4-4 4",
  edit: "m2.5 13.5.7-3 7.8-7.8 2.3 2.3-7.8 7.8z",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  graph: "M6 2h4v3H6zM2 11h4v3H2zM10 11h4v3h-4zM8 5v3M4 11V8h8v3",
  minus: "M3.5 8h9",
  plus: "M3.5 8h9M8 3.5v9",
  refresh: "M13 8a5 5 0 1 1-1.6-3.7L13 5.8M13 2.8v3h-3",
  run: "M5 3v10l8-5z",
  stop: "M4.5 4.5h7v7h-7z",
  table: "M2.5 3.5h11v9h-11zM2.5 6.5h11M6.5 6.5v6",
  theme: "M13.5 9.5a5.7 5.7 0 1 1-7-7 4.7 4.7 0 0 0 7 7z",
  tree: "M2.5 3.5h11M6 8h7.5M9 12.5h4.5M3.5 3.5V8H6M6.5 8v4.5H9",
  view: "M1.5 8S4 3.8 8 3.8 14.5 8 14.5 8 12 12.2 8 12.2 1.5 8 1.5 8zM8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `icon ${name}-icon`, viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: PATHS[name] }),
  );
}
