// Places a tree's nodes in columns: each over the middle of its inputs, and subtrees as close as their outlines allow.

/** @import { Operator } from "./model.js" */

/**
 * The column of each operator, by index, from 0. Columns may be fractions.
 * @param {Operator[]} operators
 */
export function columnsOf(operators) {
  const fromParent = operators.map(() => 0);
  outline(operators[0], fromParent);
  /** @type {number[]} */
  const columns = [];
  for (const { index, parent } of operators) columns.push(fromParent[index] + (parent ? columns[parent.index] : 0));
  const leftmost = Math.min(...columns);
  return columns.map((column) => column - leftmost);
}

/**
 * Places an operator's inputs relative to it, and gives how far its subtree reaches at each depth.
 * @param {Operator} operator
 * @param {number[]} fromParent
 * @returns {{ left: number, right: number }[]}
 */
function outline({ inputs }, fromParent) {
  /** @type {{ left: number, right: number }[]} */
  const levels = [];
  let shift = 0;
  for (const input of inputs) {
    const own = outline(input, fromParent);
    shift = Math.max(0, ...own.slice(0, levels.length).map(({ left }, depth) => levels[depth].right + 1 - left));
    fromParent[input.index] = shift;
    own.forEach(({ left, right }, depth) => {
      levels[depth] = { left: levels[depth]?.left ?? left + shift, right: right + shift };
    });
  }
  const middle = shift / 2;
  inputs.forEach(({ index }) => (fromParent[index] -= middle));
  return [{ left: 0, right: 0 }, ...levels.map(({ left, right }) => ({ left: left - middle, right: right - middle }))];
}
