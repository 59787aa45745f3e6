// The scanning page. A few cards are always in hand, so the next one shows at once, and decisions
// are sent behind it, in order. The card in view changes only by the person's own action: otherwise
// a key meant for one object could fall on another.

import { dropDraft, keepDraft, storeDraft, typedIn } from "./drafts.js";
import { element } from "./element.js";
import { DOUBLE_TAP_MS, newKey, notSaved, post } from "./writing.js";

const HAND = 4;
const MOST_IN_HAND = 20; // after a run of undos
const POLL_MS = 10_000; // while the hand is empty
const FIELDS = "input, textarea, select";

const byId = (id) => document.getElementById(id);
const nameOf = (card) => card.dataset.name;
const formOf = (card) => card.querySelector("form");

let hand = []; // cards, of which the first is in view
const decisions = []; // the latest last, for undo
const unsaved = new Set(); // the decisions that the server has not confirmed
const stops = new Set(); // alerts that must be dealt with before the next decision
let queue = null; // what the server said of the rest of it
let requests = Promise.resolve();
let nSending = 0;
let isDealDue = false;
let settledAt = 0;
let undoneAt = -Infinity;

// ---- Showing

function show() {
  const [card] = hand;
  const isEmpty = Boolean(queue) && !card && queue.waiting === 0;
  if (byId("table").firstElementChild !== (card ?? null)) {
    byId("table").replaceChildren(...(card ? [card] : []));
    if (byId("scan").getBoundingClientRect().top < 0) byId("scan").scrollIntoView();
    if (document.activeElement === document.body) card?.focus({ preventScroll: true });
  }
  byId("table").hidden = isEmpty;
  byId("empty").hidden = !isEmpty;
  for (const id of ["good", "junk", "skip"]) byId(id).ariaDisabled = String(!canDecide());
  byId("undo").ariaDisabled = String(!canUndo());
  byId("scan").ariaBusy = String(nSending > 0 || !isSettled());
  if (queue) showCounts();
}

function showCounts() {
  const others = Object.entries(queue.others).map(([user, count]) => `${count} with ${user}`);
  const left = `${hand.length + queue.waiting}${queue.hasMore ? "+" : ""} left`;
  byId("left").textContent = [left, `${decisions.length} done`, ...others].join(" · ");
  byId("elsewhere").textContent = others.length ? `Others are scanning the rest: ${others.join(", ")}.` : "";
  byId("unskip").hidden = queue.skipped === 0;
  byId("unskip").textContent = `Bring back the ${queue.skipped} that you skipped`;
}

// Each choice is a button's label and its action. With `isStop`, scanning waits for one of them.
function alertWith(words, choices, isStop) {
  const alert = element("p", { className: isStop ? "alert stop" : "alert" }, `${words} `);
  for (const [label, act] of Object.entries(choices)) {
    const onclick = () => {
      stops.delete(alert);
      alert.remove();
      act();
      show();
    };
    alert.append(element("button", { onclick }, label), " ");
  }
  byId("alerts").append(alert);
  if (!isStop) return alert;
  stops.add(alert);
  // From a field the focus is not taken, or the rest of a note would be read as keys.
  if (!document.activeElement.matches(FIELDS)) alert.querySelector("button").focus();
  return alert;
}

// ---- Speaking to the server

function send(request, onFailure) {
  nSending += 1;
  requests = requests.then(request).catch(onFailure).then(() => {
    nSending -= 1;
    show();
  });
  show();
}

function deal() {
  if (isDealDue) return;
  isDealDue = true;
  send(async () => {
    isDealDue = false;
    const keep = [...hand, ...[...unsaved].map((decision) => decision.card)].map(nameOf);
    take(await post(`/api/scan/deal?${byId("scan").dataset.queue}`, { keep, more: Math.max(HAND - hand.length, 0) }));
  }, (error) => (byId("last").textContent = `No more cards came: ${error.message}.`));
}

function take(dealt) {
  const isFirst = !queue;
  const wasEmpty = hand.length === 0;
  hand = hand.filter((card, place) => place === 0 || !dealt.lost.includes(nameOf(card)));
  for (const html of dealt.cards) {
    const card = element("template", { innerHTML: html }).content.firstElementChild;
    if (hand.some((held) => nameOf(held) === nameOf(card))) continue;
    hand.push(document.adoptNode(card));
    keepDraft(formOf(card));
  }
  queue = dealt;
  if (isFirst) byId("last").textContent = "";
  if (wasEmpty && hand.length && !isFirst) unsettle();
  if (hand.length < HAND && dealt.waiting > 0) deal();
}

// ---- Deciding

const isSettled = () => performance.now() >= settledAt;
const canDecide = () => hand.length > 0 && stops.size === 0 && isSettled();
const canUndo = () => decisions.length > 0 && stops.size === 0 && performance.now() >= undoneAt + DOUBLE_TAP_MS;

// A card that has just come into view has not been seen, and so takes no decision.
function unsettle() {
  settledAt = performance.now() + DOUBLE_TAP_MS;
  setTimeout(show, DOUBLE_TAP_MS + 5);
}

// Without a mark, the card is skipped.
function decide(mark) {
  if (!canDecide()) return;
  const card = hand.shift();
  const decision = { card, mark, typed: typedIn(formOf(card)), key: newKey() };
  decisions.push(decision);
  byId("last").textContent = `${card.dataset.id}: ${mark || "skipped"}`;
  unsettle();
  save(decision);
}

function save(decision) {
  const { card, mark, typed, key } = decision;
  unsaved.add(decision);
  send(async () => {
    const { conflict } = await post("/api/scan/decide", { name: nameOf(card), mark, ...typed }, { key });
    if (!decisions.includes(decision)) return; // it was undone meanwhile
    if (conflict) offerToOverrule(decision, conflict);
    else finish(decision);
  }, (error) => {
    if (!decisions.includes(decision)) return;
    const choices = { "Try again": () => save(decision), "Show it again": () => takeBack(decision) };
    alertWith(`${card.dataset.id} ${notSaved(error)}`, choices, true);
  });
  deal();
}

function finish(decision) {
  unsaved.delete(decision);
  dropDraft(formOf(decision.card), decision.typed);
}

// `yours` is the part of the decision that was not stored.
function offerToOverrule(decision, { words, standing, yours }) {
  const { card, key } = decision;
  const leave = () => finish(decision);
  const overrule = () => send(
    () => post(`/api/remarks/${card.dataset.slug}`, { ...yours, seen: standing }, { key }).then(leave),
    (error) => (error.standing
      ? offerToOverrule(decision, { words: error.message, standing: error.standing, yours })
      : alertWith(`${card.dataset.id} ${notSaved(error)}`, { "Try again": overrule, "Leave it": leave }, true)),
  );
  const wanted = [yours.mark, yours.type, "redshift" in yours && `z = ${yours.redshift}`].filter(Boolean).join(", ");
  decision.offer = alertWith(`${card.dataset.id}: ${words}, and that stands.`, { "Leave it": leave, [`Make it ${wanted}`]: overrule });
}

// The card is in view again, with what was typed on it. The server undoes whatever it has stored
// under the decision's key, even if its reply was lost.
function takeBack(decision) {
  const { card, key } = decision;
  const tell = () => send(
    async () => {
      await post("/api/scan/undo", { name: nameOf(card), key });
      unsaved.delete(decision);
      if (hand[0] === card) byId("last").textContent = `${card.dataset.id}: undone`;
    },
    (error) => alertWith(`The undo of ${card.dataset.id} ${notSaved(error)}`, { "Try again": tell, "Leave it": () => unsaved.delete(decision) }, true),
  );
  decisions.splice(decisions.indexOf(decision), 1);
  decision.offer?.remove();
  unsaved.add(decision);
  storeDraft(formOf(card));
  hand = [card, ...hand.filter((held) => nameOf(held) !== nameOf(card))].slice(0, MOST_IN_HAND);
  byId("last").textContent = `${card.dataset.id}: undoing…`;
  undoneAt = performance.now();
  unsettle();
  tell();
  deal();
}

const undo = () => canUndo() && takeBack(decisions.at(-1));

// ---- Keys and taps

const focusOn = (name) => hand[0]?.querySelector(`[name=${name}]`).focus();
const KEYS = {
  g: () => decide("good"),
  j: () => decide("junk"),
  s: () => decide(""),
  u: undo,
  n: () => focusOn("note"),
  t: () => focusOn("type"),
  o: () => hand[0]?.querySelector(".open").click(),
};

for (const id of ["good", "junk", "skip", "undo"]) byId(id).onclick = KEYS[id[0]];
byId("unskip").onclick = () => {
  send(() => post("/api/scan/unskip"), (error) => (byId("last").textContent = `They were not brought back: ${error.message}.`));
  deal();
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches(FIELDS)) {
    const isLeaving = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
    if (!isLeaving || !event.target.closest(".card")) return;
    event.preventDefault();
    return event.target.closest(".card").focus({ preventScroll: true });
  }
  const act = KEYS[event.key.toLowerCase()];
  if (!act || event.repeat) return; // a key that is held down would run through the queue
  event.preventDefault();
  act();
});

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
addEventListener("pagehide", () => post("/api/scan/leave", {}, { isLeaving: true }).catch(() => {}));
document.addEventListener("visibilitychange", () => document.hidden || deal());
setInterval(() => document.hidden || hand.length || deal(), POLL_MS);
deal();
