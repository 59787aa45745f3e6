// The writes of every page but the scanning page: a list's buttons, an object's form, and plain forms.

import { dropDraft, keepDraft, typedIn } from "./drafts.js";
import { element } from "./element.js";
import { renewLogin } from "./login.js";
import { DOUBLE_TAP_MS, newKey, notSaved, post } from "./writing.js";

// The next page waits, so that the second half of a double tap cannot fall on it.
const doubleTapOver = () => new Promise((resolve) => setTimeout(resolve, DOUBLE_TAP_MS));

// Gives a function that sends one object's remarks, one at a time, and shows any failure in `problem`.
function remarker(slug, problem, onSaved) {
  let key = newKey();
  let isBusy = false;
  return async function send(saying, seen) {
    if (isBusy) return;
    isBusy = true;
    try {
      const remark = await post(`/api/remarks/${slug}`, { ...saying, seen }, { key });
      problem.replaceChildren();
      await onSaved(remark);
      key = newKey();
    } catch (error) {
      problem.replaceChildren(`It ${notSaved(error)} `);
      const onclick = () => send(saying, error.standing);
      if (error.standing) problem.append(element("button", { type: "button", onclick }, "Replace it"));
    }
    isBusy = false;
  };
}

// The row stays, so that a mark can be undone.
function addButtons(cell) {
  const { slug, id } = cell.dataset;
  const problem = element("span", { className: "error", role: "alert" });
  const undo = element("button", { hidden: true, ariaLabel: `Undo the mark of ${id}` }, "Undo");
  const marks = ["good", "junk"].map((mark) => element("button", { className: mark, value: mark, ariaLabel: `Mark ${id} ${mark}` }, mark));
  const made = []; // the remarks of this visit
  let shown;

  function show(mark) {
    shown = mark || null;
    for (const button of marks) button.ariaPressed = String(button.value === shown);
    undo.hidden = made.length === 0;
  }

  const send = remarker(slug, problem, (remark) => {
    made.push(remark);
    show(remark.standing.mark);
  });
  for (const button of marks) button.onclick = () => button.value === shown || send({ mark: button.value }, { mark: shown });

  undo.onclick = async () => {
    const last = made.at(-1);
    try {
      const { standing } = await post(`/api/undo/${last.number}`);
      if (made.at(-1) === last) made.pop(); // and not again for a second click
      problem.replaceChildren();
      show(standing.mark);
      marks.find((button) => button.value === last.mark).focus();
    } catch (error) {
      problem.replaceChildren(`The undo ${notSaved(error)}`);
    }
  };

  const back = new URLSearchParams({ next: `${location.pathname}${location.search}#${cell.id}` });
  const more = element("a", { href: `/remarks/${slug}?${back}`, ariaLabel: `Type or note for ${id}` }, "type or note");
  cell.querySelector(".badge.good, .badge.junk")?.remove(); // the buttons show the mark
  cell.append(element("div", { className: "quick" }, ...marks, more, undo, problem));
  show(cell.dataset.mark);
}

function takeOver(form) {
  const problem = form.querySelector("[role=alert]");
  let typed;
  const send = remarker(form.dataset.slug, problem, async () => {
    dropDraft(form, typed);
    form.inert = true;
    addEventListener("pageshow", () => location.reload()); // after Back
    await doubleTapOver();
    const next = new URL(form.elements.next.value, location);
    const isHere = next.pathname === location.pathname;
    if (isHere) history.replaceState(null, "", next.hash);
    return isHere ? location.reload() : location.assign(next);
  });
  if (keepDraft(form)) problem.textContent = "This is not saved yet.";
  // A button that replaces a colleague's remark would send what was typed before.
  form.addEventListener("input", () => problem.querySelector("button")?.remove());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    typed = typedIn(form);
    const filled = Object.entries({ ...typed, mark: event.submitter?.value ?? "" }).filter(([, text]) => text.trim());
    send(Object.fromEntries(filled), JSON.parse(form.elements.seen.value));
  });
}

// The browser sends it itself, once, and only when the login is known to run.
function guard(form) {
  let isSent = false;
  addEventListener("pageshow", () => (isSent = false));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSent) return;
    isSent = true;
    try {
      await Promise.all([renewLogin(), doubleTapOver()]);
      form.submit();
    } catch (error) {
      isSent = false;
      form.querySelector(".unsent")?.remove();
      form.append(element("p", { className: "error unsent", role: "alert" }, `It was not sent: ${error.message}.`));
    }
  });
}

for (const cell of document.querySelectorAll("td[data-slug]")) cell.closest("[data-refreshed]") || addButtons(cell);
for (const form of document.querySelectorAll("main form[method=post]:not([action^='/log'])")) (form.matches(".saying") ? takeOver : guard)(form);
