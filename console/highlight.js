// Colours SQL. It only looks at words, so it works on text that is unfinished or wrong.

import { h } from "./dom.js";

const KEYWORDS = new Set(
  `all alter analyze and any as asc begin between by cache case cast commit copy create cross cube default delete desc
  describe distinct drop else end except exists explain false fetch filter for from full grant group grouping having
  history ilike in inner insert intersect interval into is join lateral left like limit location matched merge not null
  nulls of offset on optimize or order outer over partition partitioned recursive replace reset restore retain returning
  revoke right role rollback rollup savepoint schema select set show table tblproperties temporary then to true truncate
  union update using vacuum values view when where window with zorder`.split(/\s+/),
);

const TOKEN = new RegExp(
  [
    /(?<comment>--[^\n]*|\/\*.*?(?:\*\/|$))/,
    /(?<string>[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|(?<tag>\$(?:[a-zA-Z_]\w*)?\$).*?(?:\k<tag>|$))/,
    /(?<name>"(?:[^"]|"")*"?)/,
    /(?<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)/,
    /(?<word>[\p{L}_][\p{L}\d_$]*)/u,
    /\s+|./,
  ]
    .map((part) => part.source)
    .join("|"),
  "gsu",
);

/** Longer text is left plain, so that typing stays quick. */
const MAX_LENGTH = 50_000;

/**
 * @param {string} sql
 * @param {number} [fault] The index of a character whose token is marked as wrong.
 * @returns {(Node | string)[]}
 */
export function highlight(sql, fault = -1) {
  if (sql.length > MAX_LENGTH) return [sql];
  return Array.from(sql.matchAll(TOKEN), ({ 0: text, index, groups = {} }) => {
    const end = index + text.length;
    const kind = groups.word ? kindOfWord(text, sql[end]) : ["comment", "string", "number"].find((it) => groups[it]);
    const token = kind ? h("span", { class: `sql-${kind}` }, text) : text;
    return index <= fault && fault < end ? h("mark", {}, token) : token;
  });
}

/**
 * @param {string} word
 * @param {string | undefined} next
 */
function kindOfWord(word, next) {
  if (KEYWORDS.has(word.toLowerCase())) return "keyword";
  return next === "(" ? "function" : undefined;
}
