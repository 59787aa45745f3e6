// What is typed of an object stays in this browser until the server has it.

import { userName } from "./login.js";

const FIELDS = ["type", "redshift", "note"];

export const typedIn = (form) => Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value]));
const isBlank = (typed) => Object.values(typed).every((text) => !text.trim());

const placeOf = (form) => `draft ${userName()} ${form.dataset.slug}`;

// It fills the form with any earlier draft, and says whether there was one.
export function keepDraft(form) {
  const draft = JSON.parse(localStorage.getItem(placeOf(form)));
  for (const [name, text] of Object.entries(draft ?? {})) form.elements[name].value = text;
  form.addEventListener("input", () => (isBlank(typedIn(form)) ? localStorage.removeItem(placeOf(form)) : storeDraft(form)));
  return draft !== null;
}

export function storeDraft(form) {
  if (!isBlank(typedIn(form))) localStorage.setItem(placeOf(form), JSON.stringify(typedIn(form)));
}

// A draft that differs from what was saved has been typed since, perhaps in another tab.
export function dropDraft(form, saved) {
  if (localStorage.getItem(placeOf(form)) === JSON.stringify(saved)) localStorage.removeItem(placeOf(form));
}
