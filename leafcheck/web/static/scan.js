// The Scan tab: the device's live view, and photos from the phone.

import { call, device } from "./api.js";
import { bench, drawBenches } from "./benches.js";
import { $, count, emit, make, on, onFiles, sentence, setChildren, warn } from "./dom.js";
import { openEntry } from "./entry.js";
import { follow } from "./live.js";
import { onItsWay, post, unsent } from "./outbox.js";
import { WORDS, card, pictureOf, rank, row, waitingCard } from "./verdicts.js";
import { followVisit } from "./visit.js";

const MOST_RECENT = 200;
const recent = new Map(); // entries by id, the latest last
const fetched = new Map(); // the source's entries: when each was logged
const repeats = new Map(); // entries that the log had already: the bench they were now sent from
const unseen = new Set(); // diseased entries that came unasked: from the camera, or after a wait
let batch = null; // the ids of the entries of this phone's latest photos, one for each photo
let live = {};

export function show() {
  drawBenches();
  draw();
  const stops = [followVisit(), device.source && follow(seeLive)];
  return () => stops.forEach((stop) => stop && stop());
}

function seeLive(state, changed) {
  live = state;
  if (changed && !batch) drawShown();
  for (const [id, time] of state.recent ?? []) {
    if (fetched.get(id) === time) continue;
    fetched.set(id, time);
    call(`/api/scans/${id}`).then(({ data }) => hear(data), () => fetched.delete(id));
  }
}

/** The scout's own verdict stays, so a diseased leaf that the source sees is named above it. */
function hear(entry) {
  if (batch && entry.verdict === "diseased" && entry.source.startsWith(device.source)) unseen.add(entry.id);
  remember(entry);
}

function remember(entry) {
  recent.set(entry.id, entry);
  for (const id of recent.keys()) if (recent.size > MOST_RECENT && !batch?.includes(id) && !unseen.has(id)) recent.delete(id);
  draw();
}

function send(files) {
  if (!onItsWay("scan").length) batch = [];
  $("#scan .scroll").scrollTop = 0;
  post("scan", files, bench());
}

function judged({ data: entry, known, item }) {
  (batch ??= []).push(entry.id);
  if (known) repeats.set(entry.id, item.card.tag);
  if (item.delayed && entry.verdict === "diseased") unseen.add(entry.id);
  recent.delete(entry.id);
  remember(entry);
}

function draw() {
  drawShown();
  const entries = [...recent.values()].reverse();
  $("#recent-title").hidden = !entries.length;
  setChildren($("#recent"), entries.map((entry) => row(entry, () => openEntry(entry))));
}

function drawShown() {
  const own = batch || onItsWay("scan").length > 0;
  setChildren($("#shown"), own ? batchCards() : [unseenLine(), liveCard()]);
  $("#shown").setAttribute("aria-live", own ? "polite" : "off");
  $("#back-to-live").hidden = !(batch && device.source) || onItsWay("scan").length > 0;
}

function unseenLine(shown) {
  const ids = [...unseen].filter((id) => id !== shown?.id && recent.get(id).verdict === "diseased");
  const open = () => {
    unseen.delete(ids.at(-1));
    drawShown();
    openEntry(recent.get(ids.at(-1)));
  };
  return ids.length > 0 && make("button.wide.unseen.diseased", { onclick: open }, `${count(ids.length, "other photo")} diseased: look`);
}

/** Of several photos the worst is shown, and none until all are in: healthy must hide nothing. */
function batchCards() {
  const [entries, queue] = [(batch ?? []).map((id) => recent.get(id)), onItsWay("scan")];
  const size = entries.length + queue.length;
  const moving = queue.find((item) => !item.delayed);
  if (moving) return [unseenLine(), waitingCard("Judging…", `${size > 1 ? `${entries.length + 1} of ${size}: ` : ""}${moving.card.name}`)];
  const [worst] = [...entries].sort((first, second) => rank(first) - rank(second) || second.severity - first.severity);
  const failed = unsent("scan").length;
  const kinds = Object.entries(WORDS)
    .map(([verdict, word]) => [entries.filter((entry) => entry.verdict === verdict).length, word.toLowerCase()])
    .concat([[failed, "not sent"]])
    .filter(([number]) => number);
  const total = entries.length + failed;
  const tally = total > 1 && worst && make("p.tally", `${count(total, "photo")}: ${kinds.map((kind) => kind.join(" ")).join(", ")}`);
  if (queue.length && worst?.verdict !== "diseased") return [unseenLine(), tally, waitingCard("Not judged yet", "Go on taking photos. They are sent when the device answers.")];
  if (!worst) return [unseenLine(), failed ? waitingCard("Not judged", "See below for why.") : liveCard()];
  const caption = make("small", entries.length > 1 && "The worst: ", worst.source, make("br"), worst.tag ?? "No bench");
  const change = make("button", { onclick: () => openEntry(worst) }, "Change");
  return [unseenLine(worst), tally, card(worst, pictureOf(worst), caption, change), repeatsLine(entries)];
}

/** A photo counts once, at the bench where it was first logged, unless the scout moves it. */
function repeatsLine(entries) {
  const again = [...new Set(entries)].filter(({ id }) => repeats.has(id));
  const elsewhere = again.filter(({ id, tag }) => repeats.get(id) && repeats.get(id) !== tag);
  const move = () => elsewhere.forEach(({ id }) =>
    call(`/api/scans/${id}`, { method: "PATCH", json: { tag: repeats.get(id) } })
      .then(({ data }) => emit("corrected", data), (error) => warn(`not moved: ${error.message}`)));
  return again.length > 0 && make(
    "div.panel",
    `${count(again.length, "photo")} in the log already${elsewhere.length ? `, at ${elsewhere[0].tag ?? "no bench"}` : ""}. Each counts once.`,
    elsewhere.length > 0 && make("button.wide", { onclick: move }, `Move to ${repeats.get(elsewhere[0].id)}`),
  );
}

function liveCard() {
  if (!device.source) return waitingCard("Check a leaf", "Tap your bench, or + to name a new one. Then take a photo that one leaf nearly fills.");
  if (live.trouble) return waitingCard("No live view", sentence(live.trouble));
  if (!live.result) return waitingCard("Watching", `Nothing has come from ${device.source} yet.`);
  return card(live.result, live.picture, make("small", `${device.camera ? "Live" : "Latest"}: ${live.result.source}`));
}

onFiles($("#pick"), send);
onFiles($("#take"), send);
on("sent-scan", judged);
on("outbox", drawShown);
on("corrected", (entry) => recent.has(entry.id) && remember(entry));
$("#back-to-live").onclick = () => {
  batch = null;
  unseen.clear();
  drawShown();
};
