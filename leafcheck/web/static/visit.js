// Where the scout's bench stands as they work, and the leaves that they are asked to check.

import { call } from "./api.js";
import { bench } from "./benches.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { $, emit, make, on, sentence, setChildren } from "./dom.js";
import { actionLevel } from "./trends.js";
import { WORDS, pictureOf } from "./verdicts.js";

const EVERY_MS = 4000; // for what a camera or another phone adds
const MARKS = { over: "!", unsure: "?", under: "✓" };
const ASKED = { flagged: "The scanner flagged this leaf.", borderline: "The scanner was not sure of this leaf.", cleared: "The scanner cleared this leaf." };
const dialog = $("#check-dialog");
const skipped = new Set();
let visit = null;
let asked = 0;

const keyOf = ({ id, leaf }) => `${id} ${leaf}`;
const offers = () => visit?.offers.filter((offer) => !skipped.has(keyOf(offer))) ?? [];

/** Returns a function that stops. */
export function followVisit() {
  reload();
  const timer = setInterval(() => document.hidden || dialog.open || reload(), EVERY_MS);
  return () => clearInterval(timer);
}

async function reload() {
  const question = ++asked;
  if (visit && (visit.tag ?? "") !== bench()) draw(null);
  try {
    const { data } = await call(`/api/bench?${new URLSearchParams({ tag: bench(), action: actionLevel() ?? "" })}`);
    if (question === asked) draw(data);
  } catch {
    if (question === asked) draw(null); // a status that may be out of date is no reason to move on
  }
}

function draw(latest) {
  visit = latest;
  const bar = $("#visit");
  bar.hidden = !visit || !(visit.tag || visit.last_judged);
  if (bar.hidden) return;
  bar.className = visit.status;
  const title = { over: `Over ${visit.action}%`, under: `Under ${visit.action}%`, unsure: "Unsure" }[visit.status];
  setChildren(bar.querySelector("p"), make("b", `${MARKS[visit.status]} ${title}`), " ", nextStep(), visit.figures && make("small", visit.figures));
  $("#check").hidden = !offers().length;
}

function nextStep() {
  if (visit.advice) return sentence(visit.advice.replace("these ", ""));
  if (new Date(`${visit.last_judged}T12:00`).toDateString() !== new Date().toDateString()) return "No leaves yet today.";
  if (!offers().some(({ kind }) => kind === "flagged")) return "You can move on.";
  return visit.status === "over" ? "Check before you spray." : "Check the flagged leaves, then move on.";
}

function ask(failure) {
  const [offer] = offers();
  if (!offer) return closeDialog();
  const { entry, leaf, kind, version } = offer;
  async function answer(verdict) {
    dialog.querySelectorAll(".answers button").forEach((button) => (button.disabled = true));
    try {
      const { data } = await call(`/api/scans/${entry.id}`, { method: "PATCH", json: { verdict, leaf, asked: true, version } });
      emit("corrected", data);
      await reload();
      if (dialog.open) ask();
    } catch (error) {
      if (dialog.open) ask(`not saved: ${error.message}`);
    }
  }
  const skip = () => {
    skipped.add(keyOf(offer));
    draw(visit);
    ask();
  };
  const which = entry.leaves.length > 1 && ` It is leaf ${leaf} of ${entry.leaves.length} in the photo.`;
  setChildren(dialog, make(
    "div.sheet",
    make("h2", "Check by eye"),
    make("img.closeup", { src: `${pictureOf(entry)}&leaf=${leaf}`, alt: "The leaf to check" }),
    make("p", ASKED[kind], which, make("br"), make("small", entry.source)),
    make("div.pair.answers", ["healthy", "diseased", "no_leaf"].map((verdict) => make("button", { onclick: () => answer(verdict) }, WORDS[verdict]))),
    failure && make("p.alert", sentence(failure)),
    make("div.pair", make("button", { onclick: skip }, "Cannot tell"), make("button.primary", { onclick: closeDialog }, "Done")),
  ));
}

$("#check").onclick = () => {
  ask();
  openDialog(dialog);
};
on("bench back sent-scan corrected", () => $("#scan").hidden || dialog.open || reload());
on("gone", () => dialog.open || draw(null));
