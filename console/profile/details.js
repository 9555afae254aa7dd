// All that is known of the chosen operator, and the plan's pipelines.

import { h } from "../dom.js";
import { bytes, counted, duration, percent, whole } from "../format.js";
import { highlight } from "../highlight.js";
import { meter } from "../parts.js";
import { heat } from "./model.js";

/** @import { Child } from "../dom.js" */
/** @import { Operator, Plan, PlanNode } from "./model.js" */

/**
 * @param {Operator} operator
 * @param {Plan} plan
 */
export function details(operator, plan) {
  const { name, node, ms, share, rows, properties } = operator;
  const { "Plan Rows": estimate, "Actual Loops": runs, "Peak Memory Usage": memory, "Spilled Bytes": spilled } = node;
  const kind = heat(operator, plan);
  return h(
    "section",
    { class: kind, "aria-label": "Operator" },
    h("h2", {}, name, kind === "costliest" && h("span", { class: "badge" }, "costliest")),
    h(
      "dl",
      {},
      runs === 0 && fact("Runs", "never started"),
      rows !== null && fact("Time", `${duration(ms)} · ${percent(share)}`, share),
      rows !== null && fact("Rows", whole(rows)),
      estimate !== undefined && fact("Estimated", whole(estimate)),
      runs !== undefined && runs > 1 && fact("Runs", whole(runs)),
      memory ? fact("Peak memory", bytes(memory * 1024)) : null,
      spilled ? fact("Spilled", bytes(spilled)) : null,
      node.Pipeline !== undefined && fact("Pipeline", `${node.Pipeline}, ${node.Blocking ? "blocking" : "streaming"}`),
      node.Files !== undefined && scanFacts(node),
    ),
    (node.Skipped ?? []).map(({ Filter, Files, Blocks }) =>
      property(`skipped ${counted(Files, "file")} and ${counted(Blocks, "block")} by`, Filter),
    ),
    properties.map(([key, value]) => property(key, value)),
  );
}

/** @param {PlanNode} node */
function scanFacts(node) {
  const { Files = 0, Blocks = 0, "Cache Bytes": cached = 0, "Store Bytes": stored = 0 } = node;
  /**
   * @param {string} label
   * @param {number} read
   * @param {number} all
   */
  const part = (label, read, all) => fact(label, `${whole(read)} of ${whole(all)}`, all > 0 ? read / all : 0);
  return [
    fact("Rows read", whole(node["Rows Read"] ?? 0)),
    part("Files read", node["Files Read"] ?? 0, Files),
    part("Blocks read", node["Blocks Read"] ?? 0, Blocks),
    fact("From the cache", bytes(cached), cached > 0 ? cached / (cached + stored) : 0),
    fact("From the store", bytes(stored), stored > 0 ? stored / (cached + stored) : 0),
  ];
}

/**
 * @param {string} label
 * @param {string} value
 * @param {number} [share]
 */
const fact = (label, value, share) =>
  h("div", {}, h("dt", {}, label), h("dd", {}, value, share !== undefined && meter(share)));

/**
 * @param {string} key
 * @param {string} value
 */
const property = (key, value) => h("div", { class: "property" }, h("h4", {}, key), h("code", {}, highlight(value)));

/**
 * @param {Plan} plan
 * @param {(operators: Operator[] | null) => void} spotlight
 * @returns {Child}
 */
export function pipelineList({ pipelines }, spotlight) {
  const lines = pipelines.map(({ number, operators }) => {
    const [enter, leave] = [() => spotlight(operators), () => spotlight(null)];
    return h(
      "li",
      { tabindex: 0, pointerenter: enter, focus: enter, pointerleave: leave, blur: leave },
      h("span", { class: "chip" }, String(number)),
      operators.map(({ name }) => name).join(" → "),
    );
  });
  return lines.length > 0 && h("section", { class: "pipelines" }, h("h2", {}, "Pipelines"), h("ol", {}, lines));
}
