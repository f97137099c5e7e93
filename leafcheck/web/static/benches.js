// The row of benches. The one that is pressed is this phone's own, in range or out of it.

import { call, device, natural, refreshDevice } from "./api.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { $, emit, make, on, remembered, warn } from "./dom.js";
import { shortened } from "./names.js";

const LONGEST = 36; // characters of a name, or of its house, on a button
const MOST_KEPT = 20; // benches that were named here, and that the device may not know yet
const chosen = remembered("benches"); // the latest first

export const bench = () => chosen.get()?.[0] ?? localStorage.bench ?? device.tag ?? "";
export const knownBenches = () => [...new Set([...device.tags, ...(chosen.get() ?? []), bench()])].filter(Boolean).sort(natural);

export function drawBenches() {
  if (!chosen.get() && "tag" in device) chosen.set([bench()]);
  const tags = knownBenches();
  const parts = tags.map((tag) => tag.match(/^(?:(.+)\/)?(.+)$/s));
  const [houses, names] = [1, 2].map((part) => {
    const unique = [...new Set(parts.map((own) => own[part] ?? ""))];
    const short = shortened(unique, LONGEST);
    return parts.map((own) => short[unique.indexOf(own[part] ?? "")]);
  });
  $("#benches").replaceChildren(benchButton("", "No", "bench"), ...tags.map((tag, at) => benchButton(tag, houses[at], names[at])));
  $("#known-tags").replaceChildren(...tags.map((value) => make("option", { value })));
  // In the middle, so that the bench before and the bench after are each one tap away.
  $("#benches [aria-pressed=true]").scrollIntoView({ block: "nearest", inline: "center" });
  $("#camera-bench").hidden = !device.camera;
  $("#camera-bench span").textContent = `The device's camera logs to ${device.tag ?? "no bench"}.`;
  $("#move-camera").hidden = (device.tag ?? "") === bench();
}

/** The house goes above the bench, so that more of them fit in a row. */
function benchButton(tag, house, name) {
  const own = { "aria-label": tag || "No bench", title: tag, "aria-pressed": tag === bench(), onclick: () => choose(tag) };
  return make("button.bench", own, house && make("span.house", house), make("span", name));
}

function choose(tag) {
  chosen.set([...new Set([tag, ...(chosen.get() ?? [])])].slice(0, MOST_KEPT));
  drawBenches();
  emit("bench");
}

const form = $("#bench-dialog form");
$("#new-bench").onclick = () => {
  form.elements.tag.value = bench().slice(0, bench().lastIndexOf("/") + 1);
  openDialog($("#bench-dialog"));
};
form.onsubmit = (event) => {
  event.preventDefault();
  choose(form.elements.tag.value.trim());
  closeDialog();
};
$("#move-camera").onclick = () =>
  call("/api/tag", { method: "PUT", json: { tag: bench() } }).then(refreshDevice).catch((error) => warn(`the camera was not moved: ${error.message}`));
on("device", drawBenches);
