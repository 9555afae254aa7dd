// A plan as a graph or a tree, beside its advice and the operator that is chosen.

import { adviceCard } from "../advice.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { segments } from "../parts.js";
import { currentRoute, remember } from "../route.js";
import { details, pipelineList } from "./details.js";
import { graph } from "./graph.js";
import { planOf } from "./model.js";
import { tree } from "./tree.js";

/** @import { Drawing, Operator, Plan, Profile } from "./model.js" */

export class Explorer {
  #switches = h("div", { class: "row switches" });
  #canvas = h("div", { class: "canvas" });
  #side = h("aside", { class: "side" });
  #details = h("div");
  element = h("div", { class: "explorer" }, h("div", { class: "stage" }, this.#switches, this.#canvas), this.#side);

  /** @type {Profile[]} */
  #profiles = [];
  /** @type {Drawing["items"]} */
  #items = [];
  /** @type {import("./viewport.js").Camera} */
  #camera = {};

  /**
   * Draws a statement's plans, or draws them again with newer figures.
   * @param {Profile[]} profiles
   */
  show(profiles) {
    const hasOtherPlans = profiles.length !== this.#profiles.length;
    this.#profiles = profiles;
    if (hasOtherPlans) this.#paintSwitches();
    this.#paint();
  }

  /** What the address asks for. */
  #choices() {
    const { parameters } = currentRoute();
    const plan = Number(parameters.get("plan") ?? NaN);
    return {
      view: parameters.get("view") === "tree" ? "tree" : "graph",
      plan: plan in this.#profiles ? plan : 0,
      operator: Number(parameters.get("operator") ?? NaN),
    };
  }

  #paintSwitches() {
    /** @param {Record<string, string>} changes */
    const change = (changes) => {
      remember(changes);
      this.#camera = {};
      this.#paint();
    };
    const { view, plan } = this.#choices();
    fill(
      this.#switches,
      segments(
        "View",
        [
          ["graph", icon("graph"), "Graph"],
          ["tree", icon("tree"), "Tree"],
        ],
        view,
        (view) => change({ view }),
      ),
      this.#profiles.length > 1 &&
        segments(
          "Plan",
          this.#profiles.map((_, index) => [String(index), `Plan ${index + 1}`]),
          String(plan),
          (plan) => change({ plan, operator: "" }),
        ),
    );
  }

  #paint() {
    const choices = this.#choices();
    const profile = this.#profiles[choices.plan];
    const plan = planOf(profile);
    const hadFocus = this.#canvas.contains(document.activeElement);
    const { element, items } = choices.view === "tree" ? tree(plan) : graph(plan, this.#camera);
    this.#items = items;
    for (const operator of plan.operators) this.#wire(operator, plan);
    const { scrollTop } = this.#canvas;
    fill(this.#canvas, element).scrollTop = scrollTop;

    const advice = (profile.Advice ?? []).map((advice) => {
      const operator = plan.operators.find(({ node }) => "Node Id" in node && node["Node Id"] === advice["Node Id"]);
      const show = operator && h("button", { class: "link", click: () => this.#goTo(operator, plan) }, "Show operator");
      return adviceCard(advice, show);
    });
    fill(
      this.#side,
      advice,
      this.#details,
      pipelineList(plan, (operators) => this.#spotlight(operators)),
    );
    const chosen = plan.operators[choices.operator] ?? plan.costliest;
    this.#choose(chosen, plan);
    if (hadFocus) items[chosen.index].focus({ preventScroll: true });
  }

  /**
   * Makes an operator answer to the mouse and the arrow keys.
   * @param {Operator} operator
   * @param {Plan} plan
   */
  #wire(operator, plan) {
    const item = this.#items[operator.index];
    item.role = "treeitem";
    item.ariaLevel = String(operator.depth + 1);
    item.addEventListener("click", () => this.#goTo(operator, plan));
    item.addEventListener("keydown", (event) => {
      const next = neighbour(operator, plan, this.#choices().view, /** @type {KeyboardEvent} */ (event).key);
      if (!next) return;
      event.preventDefault();
      this.#goTo(next, plan);
    });
  }

  /**
   * @param {Operator} operator
   * @param {Plan} plan
   */
  #goTo(operator, plan) {
    remember({ operator: String(operator.index) });
    this.#choose(operator, plan);
    this.#items[operator.index].focus();
  }

  /**
   * @param {Operator} operator
   * @param {Plan} plan
   */
  #choose(operator, plan) {
    this.#items.forEach((item, index) => {
      item.ariaSelected = String(index === operator.index);
      item.tabIndex = index === operator.index ? 0 : -1;
    });
    fill(this.#details, details(operator, plan));
  }

  /** @param {Operator[] | null} operators All others fade. */
  #spotlight(operators) {
    const lit = new Set(operators?.map(({ index }) => index));
    this.#items.forEach((item, index) => item.classList.toggle("faded", operators !== null && !lit.has(index)));
  }
}

/**
 * The operator that lies in an arrow key's direction.
 * @param {Operator} operator
 * @param {Plan} plan
 * @param {string} view
 * @param {string} key
 */
function neighbour(operator, { operators }, view, key) {
  const row = view === "tree" ? operators : operators.filter(({ depth }) => depth === operator.depth);
  const targets = [row[row.indexOf(operator) - 1], row[row.indexOf(operator) + 1], operator.parent, operator.inputs[0]];
  const [vertical, horizontal] = [
    ["ArrowUp", "ArrowDown"],
    ["ArrowLeft", "ArrowRight"],
  ];
  return targets[(view === "tree" ? [...vertical, ...horizontal] : [...horizontal, ...vertical]).indexOf(key)];
}
