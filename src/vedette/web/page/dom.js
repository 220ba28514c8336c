// Building the page. Text always goes in as text, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function button(label, onclick, className = "", key = "") {
  const made = el("button", { type: "button", onclick, className }, label, key && el("kbd", {}, key));
  made.setAttribute("aria-label", label);
  return made;
}

export function empty(title, detail = "", className = "") {
  return el("p", { className: `empty ${className}` }, el("strong", {}, title), detail);
}

/** Options are [value, label]. The choice is kept if it is still there. */
export function setOptions(select, options) {
  const { value } = select;
  if (select.shown === JSON.stringify(options)) return;
  select.shown = JSON.stringify(options);
  select.replaceChildren(...options.map(([value, label]) => el("option", { value }, label)));
  if (options.some(([each]) => each === value)) select.value = value;
}

let toastTimer;
export function toast(text, isError = false) {
  Object.assign($("#toast"), { textContent: text, className: isError ? "error" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), isError ? 8000 : 2500);
}

/** A form in a dialog. It stays open, with the reason, if `act` fails. */
export function ask(title, contents, label, act, className = "primary") {
  const error = el("p", { className: "error", role: "alert" });
  const submit = el("button", { className }, label);
  const cancel = button("Cancel", () => dialog.close(), "quiet");
  const buttons = el("div", { className: "bar" }, cancel, submit);
  const form = el("form", {}, el("h2", {}, title), ...contents, error, buttons);
  const dialog = el("dialog", { className: "panel", onclose: () => dialog.remove() }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = submit.classList.toggle("busy", true);
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (problem) {
      error.textContent = problem.message;
      submit.disabled = submit.classList.toggle("busy", false);
    }
  };
  document.body.append(dialog);
  dialog.showModal();
}
