import { fill, h } from "./dom.js";
import { message } from "./parts.js";
import { noticeOf } from "./session.js";

/**
 * Shows the form until `logIn` succeeds.
 * @param {string} suggestedUser
 * @param {(user: string, password: string) => Promise<void>} logIn
 * @returns {Promise<void>}
 */
export function askForLogin(suggestedUser, logIn) {
  const user = h("input", { value: suggestedUser, autocomplete: "username", required: true, spellcheck: "false" });
  const password = h("input", { type: "password", autocomplete: "current-password", autofocus: true });
  const button = h("button", { class: "primary" }, "Log in");
  const problem = h("div");
  const form = h(
    "form",
    {},
    h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, "Log in to Tarn"),
    h("label", {}, "User", user),
    h("label", {}, "Password", password),
    problem,
    button,
  );
  const dialog = h(
    "dialog",
    { class: "login", closedby: "none", cancel: (/** @type {Event} */ event) => event.preventDefault() },
    form,
  );
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      button.disabled = true;
      try {
        await logIn(user.value, password.value);
        dialog.remove();
        resolve();
      } catch (error) {
        fill(problem, message({ ...noticeOf(error), severity: undefined, code: undefined }));
        password.select();
        button.disabled = false;
      }
    });
  });
}
