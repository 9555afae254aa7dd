// Small pieces that several views use.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Notice } from "./session.js" */

/**
 * An error, a warning or a notice.
 * @param {Notice} notice
 * @param {Child} [place] Where in the text it arose.
 */
export function message({ severity, code, message, detail, hint, context }, place) {
  const kind = severity === "NOTICE" || severity === "WARNING" ? severity.toLowerCase() : "error";
  return h(
    "div",
    { class: `message ${kind}`, role: kind === "error" ? "alert" : "status" },
    h("p", {}, h("strong", {}, message), kind === "error" && code && h("span", { class: "chip" }, code), place),
    [detail, hint, context].map((text) => text && h("p", {}, text)),
  );
}

/**
 * @param {string} title
 * @param {...Child} explanation
 */
export const emptyState = (title, ...explanation) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, explanation));

/** @param {string} status */
export const statusBadge = (status) => h("span", { class: `badge ${status}` }, status);

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} click
 */
export const iconButton = (name, label, click) =>
  h("button", { class: "quiet", title: label, "aria-label": label, click }, icon(name));

/**
 * A bar that is filled to a share.
 * @param {number} share From 0 to 1.
 */
export function meter(share) {
  const bar = h("span", { class: "meter", "aria-hidden": true });
  bar.style.setProperty("--share", String(share));
  return bar;
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {[value: string, ...content: Child[]][]} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, ...content]) => {
    const click = () => {
      buttons.forEach((button, index) => (button.ariaPressed = String(choices[index][0] === value)));
      choose(value);
    };
    return h("button", { "aria-pressed": String(value === chosen), click }, content);
  });
  return h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
