// A plan as an indented list, with each operator's figures in columns.

import { h } from "../dom.js";
import { bytes, duration, percent, whole } from "../format.js";
import { icon } from "../icons.js";
import { meter } from "../parts.js";
import { gist, heat } from "./model.js";

/** @import { Drawing, Operator, Plan } from "./model.js" */

/**
 * @param {Plan} plan
 * @returns {Drawing}
 */
export function tree(plan) {
  const items = plan.operators.map((operator) => line(operator, plan));
  const headings = ["Operator", "Time", "", "Rows", "Estimate", "Memory"].map((title) => h("span", {}, title));
  const list = h("div", { role: "tree", "aria-label": "Plan tree" }, items);
  return { element: h("div", { class: "tree" }, h("div", { class: "headings" }, headings), list), items };
}

/**
 * @param {Operator} operator
 * @param {Plan} plan
 */
function line(operator, plan) {
  const { name, node, ms, share, rows, hasAdvice } = operator;
  const [estimate, memory] = [node["Plan Rows"], node["Peak Memory Usage"]];
  return h(
    "div",
    { class: `operator ${heat(operator, plan)}` },
    h(
      "span",
      { class: "label" },
      guides(operator),
      h("strong", {}, name),
      hasAdvice && icon("advice"),
      h("code", {}, gist(operator)),
    ),
    h("span", {}, rows !== null && duration(ms)),
    h("span", { class: "row" }, meter(share), h("small", {}, percent(share))),
    h("span", {}, rows !== null && whole(rows)),
    h("span", { class: "faint" }, estimate !== undefined && whole(estimate)),
    h("span", { class: "faint" }, memory ? bytes(memory * 1024) : null),
  );
}

/**
 * The lines that lead from an operator's ancestors to it, and past it to their later inputs.
 * @param {Operator} operator
 */
function guides(operator) {
  const lines = [];
  for (let it = operator; it.parent; it = it.parent) {
    const classes = ["guide", it === operator && "branch", it !== it.parent.inputs.at(-1) && "onward"];
    lines.unshift(h("i", { class: classes.filter(Boolean).join(" ") }));
  }
  return lines;
}
