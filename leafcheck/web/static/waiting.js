// What waits on this phone: a strip that stays in view on every tab, and a list to act on.

import { $, count, make, on, sentence, setChildren } from "./dom.js";
import { dismiss, outbox, requestThumbnail, restore, sendNow } from "./outbox.js";
import { explained } from "./reasons.js";

const MOST_THUMBNAILS = 4;
const LISTS = { "#unsent": ["scan", "note"], "#unsent-healthy": ["calibration"] };

const isHeldUp = (item) => item.delayed || item.card.refused;
const thumbnail = ({ card }) => (card.thumbnail ? make("img", { src: card.thumbnail, alt: card.name }) : make("span.blank"));

function draw() {
  const listed = outbox().filter(isHeldUp);
  const waiting = listed.filter(({ card }) => !card.dismissed);
  waiting.forEach(requestThumbnail);
  const photos = waiting.filter(({ card }) => card.kind !== "note");
  const refused = photos.filter(({ card }) => card.refused).length;
  const kinds = [[photos.length - refused, "photo"], [waiting.length - photos.length, "note"]].filter(([number]) => number);
  const said = [
    kinds.length > 0 && `${kinds.map((kind) => count(...kind)).join(" and ")} waiting to be sent`,
    refused > 0 && `${count(refused, "photo")} not judged`,
  ];
  const strip = $("#waiting");
  strip.hidden = !waiting.length;
  strip.href = waiting.every(({ card }) => card.kind === "calibration") ? "#calibrate" : "#scan";
  setChildren(strip, make("b", said.filter(Boolean).join("; ")), photos.slice(-MOST_THUMBNAILS).map(thumbnail));
  for (const [list, own] of Object.entries(LISTS)) setChildren($(list), listed.filter(({ card }) => own.includes(card.kind)).map(row));
}

function row(item) {
  const { card } = item;
  const button = (kind, text, act) => make(kind, { onclick: () => act(item) }, text);
  if (card.dismissed) return make("li.dismissed", make("span", `Dismissed: ${card.name}`), button("button", "Undo", restore));
  const when = new Date(card.taken * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const where = card.kind === "calibration" ? "For calibration" : card.tag || "No bench";
  return make(
    "li.unsent",
    make("div.aside", card.kind !== "note" && thumbnail(item), make("div", make("b", card.name), make("br"), make("small", `${where} · ${when}`))),
    make("p", card.refused ? explained(card.refused) : item.failure ? sentence(item.failure) : "It is sent when the device answers."),
    item.unkept && !card.refused && make("p.alert", "This phone could not store it. Keep the page open until it is sent."),
    make("div.pair", button("button", "Dismiss", dismiss), !card.refused && button("button.primary", "Send again", sendNow)),
  );
}

on("outbox", draw);
$("#waiting").onclick = ({ currentTarget }) =>
  setTimeout(() => $(currentTarget.hash === "#scan" ? "#unsent" : "#unsent-healthy").scrollIntoView(), 100);
