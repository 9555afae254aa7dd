// A profile as the server gives it, and the operators that the views draw from it.

/**
 * @typedef {{
 *   "Node Type": string, "Node Id"?: number, Operator?: string, Description?: string, Plans?: PlanNode[],
 *   "Plan Rows"?: number, "Actual Rows"?: number, "Actual Loops"?: number, "Self Time"?: number,
 *   "Peak Memory Usage"?: number, "Spilled Bytes"?: number, Pipeline?: number, Blocking?: boolean,
 *   Files?: number, "Files Read"?: number, Blocks?: number, "Blocks Read"?: number, "Rows Read"?: number,
 *   "Cache Bytes"?: number, "Store Bytes"?: number, Skipped?: { Filter: string, Files: number, Blocks: number }[],
 * }} PlanNode
 *
 * @typedef {{
 *   Plan: PlanNode, Pipelines?: { Pipeline: number, Nodes: number[] }[], Advice?: import("../advice.js").Advice[],
 * }} Profile
 *
 * @typedef {object} Operator
 * @property {number} index Its place among all, with each before its inputs.
 * @property {number} depth
 * @property {string} name
 * @property {[key: string, value: string][]} properties
 * @property {number | null} rows Of all its runs. Null if it was not measured, or never started.
 * @property {number} ms
 * @property {number} share Of the time of all operators.
 * @property {boolean} hasAdvice
 * @property {PlanNode} node
 * @property {Operator | null} parent
 * @property {Operator[]} inputs
 *
 * @typedef {{ number: number, operators: Operator[] }} Pipeline
 * @typedef {{ operators: Operator[], costliest: Operator, pipelines: Pipeline[] }} Plan
 *
 * @typedef {object} Drawing The graph or the tree.
 * @property {Element} element
 * @property {(HTMLElement | SVGElement)[]} items One for each operator.
 */

/** The properties that say the most about an operator, best first. */
const TELLING = ["where", "on", "by", "keys", "condition", "receives", "columns"];

/**
 * @param {Profile} profile
 * @returns {Plan}
 */
export function planOf({ Plan, Pipelines = [], Advice = [] }) {
  /** @type {Operator[]} */
  const operators = [];
  /**
   * @param {PlanNode} node
   * @param {Operator | null} parent
   */
  function add(node, parent) {
    const [name, runs] = [node.Operator ?? node["Node Type"], node["Actual Loops"]];
    /** @type {Operator} */
    const operator = {
      index: operators.length,
      depth: parent ? parent.depth + 1 : 0,
      name,
      properties: propertiesOf(node.Description ?? "", name),
      rows: runs ? Math.round((node["Actual Rows"] ?? 0) * runs) : null,
      ms: node["Self Time"] ?? 0,
      share: 0,
      hasAdvice: "Node Id" in node && Advice.some((advice) => advice["Node Id"] === node["Node Id"]),
      node,
      parent,
      inputs: [],
    };
    operators.push(operator);
    parent?.inputs.push(operator);
    node.Plans?.forEach((input) => add(input, operator));
  }
  add(Plan, null);

  const total = operators.reduce((sum, { ms }) => sum + ms, 0);
  operators.forEach((operator) => (operator.share = total > 0 ? operator.ms / total : 0));
  const byId = new Map(operators.map((operator) => [operator.node["Node Id"], operator]));
  return {
    operators,
    costliest: operators.reduce((most, operator) => (operator.ms > most.ms ? operator : most)),
    pipelines: Pipelines.map(({ Pipeline, Nodes }) => ({
      number: Pipeline,
      operators: Nodes.flatMap((id) => byId.get(id) ?? []),
    })),
  };
}

/**
 * Cuts a line of EXPLAIN, such as `Scan t columns=[a] where=[a = 1]`, at its keys.
 * @param {string} description
 * @param {string} name
 * @returns {[string, string][]}
 */
function propertiesOf(description, name) {
  const rest = description.startsWith(name) ? description.slice(name.length) : description;
  /** @type {string[]} */
  const parts = [];
  for (const piece of rest.split(/ (?=\w+=\S)/).filter((piece) => piece.trim())) {
    const isInList = /^\w+=\[.*[^\]]$/s.test(parts.at(-1) ?? "");
    parts.push(isInList ? `${parts.pop()} ${piece}` : piece);
  }
  return parts.map((part) => {
    const [, key = "", list, single] = /^(?:(\w+)=)?(?:\[(.*)\]|(.*))$/s.exec(part.trim()) ?? [];
    return [key, list ?? single];
  });
}

/**
 * One line that tells an operator from others of its kind.
 * @param {Operator} operator
 */
export function gist({ properties }) {
  const telling = TELLING.map((wanted) => properties.find(([key]) => key === wanted)).find(Boolean);
  return telling?.[1] ?? properties.map((property) => property.join(" ").trim()).join(", ");
}

/**
 * The classes that colour an operator by its cost.
 * @param {Operator} operator
 * @param {Plan} plan
 */
export function heat(operator, { costliest }) {
  if (operator === costliest && operator.ms > 0) return "costliest";
  return operator.share >= 0.1 ? "costly" : "";
}
