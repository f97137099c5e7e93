// The History tab: entries by bench, day and verdict, a page at a time.

import { call } from "./api.js";
import { $, chip, complain, make, on } from "./dom.js";
import { openEntry } from "./entry.js";
import { fillFilter, filterQuery } from "./names.js";
import { row } from "./verdicts.js";

const VIEWS = { all: "All", borderline: "Check by eye", unjudged: "Unjudged", diseased: "Diseased", healthy: "Healthy", corrected: "Corrected" };
const PAGE = 30;
const form = $("#history-filter");
const list = $("#entries");
let view = "all";
let lastDay;
let asked = 0; // an answer to an earlier question is dropped

export function show() {
  fillFilter(form);
  reload();
}

function reload() {
  const choose = (name) => () => {
    view = name;
    reload();
  };
  $("#views").replaceChildren(...Object.entries(VIEWS).map(([name, text]) => chip(text, name === view, choose(name))));
  list.replaceChildren();
  lastDay = null;
  load(`/api/scans?show=${view}&limit=${PAGE}&${filterQuery(form)}`);
}

const entryRow = (entry) => row(entry, () => openEntry(entry));

async function load(address) {
  const question = ++asked;
  $("#more").hidden = $("#no-entries").hidden = true;
  let next = address;
  try {
    const answer = await call(address);
    if (question !== asked) return;
    for (const entry of answer.data) {
      const day = new Date(`${entry.day}T12:00`).toLocaleDateString(undefined, { weekday: "short", day: "numeric", month: "short", year: "numeric" });
      if (entry.day !== lastDay) list.append(make("li", make("h2", day)));
      lastDay = entry.day;
      list.append(entryRow(entry));
    }
    $("#no-entries").hidden = list.children.length > 0;
    next = answer.next;
  } catch (error) {
    if (question !== asked) return;
    complain(error);
  }
  Object.assign($("#more"), { hidden: !next, onclick: () => load(next) });
}

form.onchange = reload;
form.onsubmit = () => false;
on("device", () => fillFilter(form));
on("back", () => $("#history").hidden || list.children.length || reload());
on("corrected", (entry) => list.querySelector(`[data-id="${entry.id}"]`)?.replaceWith(entryRow(entry)));
