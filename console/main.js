// The frame around the views, and the choice among them.

import { adviceView } from "./advice.js";
import { connect, logOut, userName } from "./connection.js";
import { fill, h } from "./dom.js";
import { Editor } from "./editor/view.js";
import { historyView } from "./history/view.js";
import { iconButton, message } from "./parts.js";
import { profileView } from "./profile/view.js";
import { currentRoute, link, remember } from "./route.js";
import { noticeOf } from "./session.js";

const root = document.documentElement;
const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
root.dataset.theme = localStorage.getItem("theme") ?? systemTheme;

function switchTheme() {
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

await connect();

const tabs = ["Editor", "History", "Advice"].map((name) => h("a", { href: link(name.toLowerCase()) }, name));
// The editor is hidden rather than removed, since it may be running a query.
const editor = new Editor();
const other = h("div", { class: "view" });
document.body.append(
  h(
    "header",
    { class: "top" },
    h("a", { class: "brand", href: link("editor") }, h("img", { src: "icon.svg", alt: "" }), "Tarn"),
    h("nav", {}, tabs),
    h("span", { class: "user" }, userName()),
    iconButton("theme", "Switch between light and dark", switchTheme),
    h("button", { class: "quiet", click: logOut }, "Log out"),
  ),
  h("main", {}, editor.element, other),
);

let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const { path, parameters } = currentRoute();
  /** @type {Record<string, { tab: number, title: string, make: () => Promise<Element> }>} */
  const views = {
    history: { tab: 1, title: "History", make: () => historyView(parameters, signal) },
    query: { tab: 1, title: "Profile", make: () => profileView(path[1], signal) },
    advice: { tab: 2, title: "Advice", make: adviceView },
  };
  const view = Object.hasOwn(views, path[0]) ? views[path[0]] : null;
  document.title = `${view?.title ?? "Editor"} · Tarn`;
  tabs.forEach((tab, index) => (tab.ariaCurrent = index === (view?.tab ?? 0) ? "page" : null));
  editor.element.hidden = view !== null;
  fill(other).hidden = view === null;
  if (view) {
    const content = await view.make().catch((error) => h("div", { class: "page" }, message(noticeOf(error))));
    if (!signal.aborted) fill(other, content);
  } else {
    // A link only fills the editor. If it ran the text, any site could run statements.
    editor.open(parameters.get("sql"));
    remember({ sql: "" });
  }
}

addEventListener("hashchange", show);
await show();
