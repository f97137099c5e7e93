// How a verdict looks: large on a card, or small in a list.

import { count, make, sentence } from "./dom.js";
import { explained } from "./reasons.js";

export const WORDS = { diseased: "Diseased", error: "Error", retake: "Retake", no_leaf: "No leaf", healthy: "Healthy" };
const MARKS = {
  healthy: "M3 13l6 6L21 5",
  diseased: "M12 2.5L22.5 21h-21zM12 10v4M12 17.5v.1",
  retake: "M20 12a8 8 0 1 1-3-6.2M18 1.5v5h-5",
  no_leaf: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM6 18L18 6",
  error: "M5 5l14 14M19 5L5 19",
};

/** Lower is worse. A healthy verdict with a doubt goes ahead of one without. */
export const rank = (entry) =>
  Object.keys(WORDS).indexOf(entry.verdict) - (entry.verdict === "healthy" && doubts(entry).length ? 0.5 : 0);

function mark(verdict) {
  const [svg, path] = ["svg", "path"].map((name) => document.createElementNS("http://www.w3.org/2000/svg", name));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.classList.add("mark");
  path.setAttribute("d", MARKS[verdict]);
  svg.append(path);
  return svg;
}

export const diseasedLeaves = (entry) => entry.leaves.filter((leaf) => leaf.verdict === "diseased").length;

function doubts(entry) {
  const retakes = entry.leaves.filter((leaf) => leaf.verdict === "retake").length;
  return [
    entry.disputed ? "people disagree: check by eye" : entry.borderline && "check by eye",
    entry.skipped > 0 && `${count(entry.skipped, "leaf", "leaves")} skipped`,
    retakes > 0 && entry.verdict !== "retake" && `${count(retakes, "leaf", "leaves")} to retake`,
  ].filter(Boolean);
}

function reasonOf({ verdict, reason, correction }) {
  if (correction?.verdict) return null;
  return verdict === "healthy" || verdict === "diseased" ? reason && sentence(reason) : explained(reason ?? "no leaf was found", verdict);
}

function figures(entry) {
  return [
    entry.leaves.length > 1 && `${diseasedLeaves(entry)} of ${entry.leaves.length} leaves diseased`,
    entry.severity !== null && !entry.correction?.verdict && `severity ${entry.severity.toFixed(1)}%`,
  ].filter(Boolean);
}

// The time keeps the browser from showing a replaced entry's old picture.
export const pictureOf = (entry) =>
  entry.model_verdict === "error" ? null : `/api/scans/${entry.id}/picture?at=${Date.parse(entry.time)}${entry.model_verdict}`;

export function card(entry, picture, ...caption) {
  const corrected = entry.correction?.verdict;
  const said = figures(entry).join(", ");
  return make(
    `div.card.${entry.verdict}`,
    make(
      "div.banner",
      make("div.word", mark(entry.verdict), WORDS[entry.verdict]),
      said && make("p", said[0].toUpperCase() + said.slice(1)),
      corrected && make("p", corrected === entry.model_verdict ? "Checked by eye" : `The model said ${WORDS[entry.model_verdict].toLowerCase()}`),
      reasonOf(entry) && make("p", reasonOf(entry)),
    ),
    doubts(entry).map((doubt) => make("p.remark", doubt === "check by eye" ? "Borderline: check by eye" : sentence(doubt).slice(0, -1))),
    entry.note && make("p.remark", sentence(entry.note)),
    picture && make("img", { src: picture, alt: "The photo, with outlines and heatmap", onerror: ({ target }) => target.remove() }),
    make("div.caption", ...caption),
  );
}

export const waitingCard = (title, text) =>
  make("div.card.waiting", make("div.banner", make("div.word", title), text && make("p", text)));

export function whereAndWhen(entry, style = { timeStyle: "short" }) {
  return [entry.tag, new Date(entry.taken).toLocaleString(undefined, style), entry.device].filter(Boolean).join(" · ");
}

const isConfirmed = ({ correction, model_verdict }) => correction.verdict === model_verdict && !("tag" in correction);

export function row(entry, onclick) {
  const picture = pictureOf(entry);
  const blank = make("span.blank");
  const sheet = entry.leaves.length > 1 && `${diseasedLeaves(entry)} of ${entry.leaves.length}`;
  return make(
    "li",
    { "data-id": entry.id },
    make(
      "button.row",
      { onclick },
      picture ? make("img", { loading: "lazy", src: `${picture}&small`, alt: "", onerror: ({ target }) => target.replaceWith(blank) }) : blank,
      make(
        "div",
        make(`span.badge.${entry.verdict}`, mark(entry.verdict), WORDS[entry.verdict]),
        sheet ? `${sheet} ` : entry.verdict === "diseased" && figures(entry).length > 0 && `${entry.severity.toFixed(1)}% `,
        [...doubts(entry), entry.correction && (isConfirmed(entry) ? "checked" : "corrected")].filter(Boolean).map((text) => make("mark", text)),
        !["healthy", "diseased"].includes(entry.verdict) && reasonOf(entry) && make("p", reasonOf(entry)),
        make("small", whereAndWhen(entry)),
        make("small.source", entry.source.split("/").pop()),
      ),
    ),
  );
}
