// Where the scout's bench stands as they work, and the leaves that they are asked to check.

import { call } from "./api.js";
import { bench } from "./benches.js";
import { check, isChecking } from "./checks.js";
import { $, make, on, sentence, setChildren } from "./dom.js";
import { actionLevel } from "./trends.js";

const EVERY_MS = 4000; // for what a camera or another phone adds
const MARKS = { over: "!", unsure: "?", under: "✓" };
const skipped = new Set();
let visit = null;
let asked = 0;

const keyOf = ({ id, leaf }) => `${id} ${leaf}`;
const offers = () => visit?.offers.filter((offer) => !skipped.has(keyOf(offer))) ?? [];

/** Returns a function that stops. */
export function followVisit() {
  reload();
  const timer = setInterval(() => document.hidden || isChecking() || reload(), EVERY_MS);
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

async function nextOffer(passedOver) {
  if (passedOver) skipped.add(keyOf(passedOver));
  await reload();
  return offers()[0];
}

$("#check").onclick = () => check(offers()[0], nextOffer);
on("bench back sent-scan corrected", () => $("#scan").hidden || isChecking() || reload());
on("gone", () => draw(null));
