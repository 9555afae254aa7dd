// A plan as boxes, with rows flowing up from the scans through edges as thick as they are many.

import { h, svg } from "../dom.js";
import { duration, percent, short } from "../format.js";
import { columnsOf } from "./layout.js";
import { gist, heat } from "./model.js";
import { viewport } from "./viewport.js";

/** @import { Drawing, Operator, Plan } from "./model.js" */
/** @typedef {{ x: number, y: number }} Point */

const BOX = { width: 248, height: 56 };
const GAP = { x: 28, y: 34 };
const MARGIN = 24;
const THICKEST_EDGE = 20;

/**
 * @param {Plan} plan
 * @param {import("./viewport.js").Camera} camera
 * @returns {Drawing}
 */
export function graph(plan, camera) {
  const { operators } = plan;
  const corners = columnsOf(operators).map((column, index) => ({
    x: MARGIN + column * (BOX.width + GAP.x),
    y: MARGIN + operators[index].depth * (BOX.height + GAP.y),
  }));
  const mostRows = Math.max(1, ...operators.map(({ rows }) => rows ?? 0));
  const edges = operators.map((it) => it.parent && edge(it, it.parent, corners, mostRows));
  const items = operators.map((it) => box(it, plan, corners[it.index]));
  const size = {
    width: Math.max(...corners.map(({ x }) => x)) + BOX.width + MARGIN,
    height: Math.max(...corners.map(({ y }) => y)) + BOX.height + MARGIN,
  };
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${size.width} ${size.height}`, role: "tree", "aria-label": "Plan graph" },
    edges,
    items,
  );
  return { element: h("div", { class: "graph" }, viewport(picture, size, camera)), items };
}

/**
 * @param {Operator} operator
 * @param {Plan} plan
 * @param {Point} corner
 */
function box(operator, plan, { x, y }) {
  const { name, ms, share, rows, hasAdvice } = operator;
  const [left, right] = [12, BOX.width - 12];
  return svg(
    "g",
    { class: `operator ${heat(operator, plan)}`, transform: `translate(${x} ${y})` },
    svg("title", {}, operator.node.Description ?? name),
    svg("rect", { class: "box", ...BOX, rx: 8 }),
    svg("text", { class: "name", x: left, y: 20 }, clip(name, 17)),
    rows !== null && svg("text", { class: "cost", x: right, y: 20 }, `${duration(ms)} · ${percent(share)}`),
    svg("text", { class: "gist", x: left, y: 37 }, clip(gist(operator), 34)),
    svg("rect", { class: "track", x: left, y: 45, width: right - left, height: 4, rx: 2 }),
    svg("rect", { class: "bar", x: left, y: 45, width: (right - left) * share, height: 4, rx: 2 }),
    hasAdvice && svg("g", { class: "flag" }, svg("circle", { r: 9 }), svg("text", { y: 4 }, "!")),
  );
}

/**
 * @param {Operator} operator
 * @param {Operator} parent
 * @param {Point[]} corners
 * @param {number} mostRows
 */
function edge(operator, parent, corners, mostRows) {
  const port = (parent.inputs.indexOf(operator) + 1) / (parent.inputs.length + 1);
  const from = { x: corners[operator.index].x + BOX.width / 2, y: corners[operator.index].y };
  const to = { x: corners[parent.index].x + BOX.width * port, y: corners[parent.index].y + BOX.height };
  const middle = (from.y + to.y) / 2;
  // By the root, so that a thousandth of the rows still differs from none.
  const width = 1.5 + (THICKEST_EDGE - 1.5) * Math.sqrt((operator.rows ?? 0) / mostRows);
  const side = from.x < to.x ? -1 : 1;
  const label = { x: from.x + side * (width / 2 + 8), y: from.y - 9, "text-anchor": side < 0 ? "end" : "start" };
  return svg(
    "g",
    { class: "edge", "aria-hidden": true },
    svg("path", {
      d: `M${from.x} ${from.y}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`,
      "stroke-width": width,
    }),
    operator.rows !== null && svg("text", label, `${short(operator.rows)} ${operator.rows === 1 ? "row" : "rows"}`),
  );
}

/**
 * @param {string} text
 * @param {number} length
 */
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
