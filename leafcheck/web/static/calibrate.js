// The Calibrate tab: gather healthy leaves, make a profile, and see what was set aside.

import { call, device, refreshDevice } from "./api.js";
import { $, complain, count, make, on, onFiles, sentence, warn } from "./dom.js";
import { openEntry } from "./entry.js";
import { follow } from "./live.js";
import { onItsWay, post } from "./outbox.js";

const ENOUGH = 20;
const CALIBRATION_MS = 1_800_000;
const form = $("#calibrate-form");
let onDevice = { photos: [], corrected: [] };
let asked = 0;
let busy = false;

export function show() {
  reload();
  $("#add-frame").hidden = !device.camera;
  if (!device.camera) return undefined;
  return follow((state, changed) => {
    $("#camera-view").hidden = $("#add-frame").disabled = Boolean(state.trouble) || !state.picture;
    if (changed && state.picture) $("#camera-view").src = state.picture;
  });
}

async function act(path, options) {
  await call(path, options).then(refreshDevice).catch((error) => warn(error.message));
  await reload();
}

async function reload() {
  const question = ++asked;
  draw();
  try {
    const { data } = await call("/api/calibration");
    if (question === asked) onDevice = data;
    draw();
  } catch (error) {
    complain(error);
  }
}

function draw() {
  const [{ photos, corrected }, sending] = [onDevice, onItsWay("calibration").length];
  const { profile, profiles } = device;
  const stored = profiles.includes(profile?.toLowerCase());
  $("#profile-choice").hidden = !profile && !profiles.length;
  $("#profile").replaceChildren(
    ...(stored ? [] : [make("option", { disabled: true, selected: true }, profile ?? "None")]),
    ...profiles.map((name) => make("option", { selected: name === profile?.toLowerCase() }, name)),
  );

  $("#corrected").hidden = !corrected.length;
  $("#corrected h2").textContent = `${count(corrected.length, "photo")} corrected to healthy`;
  $("#corrected .thumbnails").replaceChildren(...corrected.map((id) =>
    make("button", { onclick: () => call(`/api/scans/${id}`).then(({ data }) => openEntry(data), (error) => warn(error.message)) },
      make("img", { loading: "lazy", src: `/api/scans/${id}/picture?small`, alt: `Entry ${id}` }))));
  $("#corrected .hint").hidden = Boolean(profile);
  Object.assign($("#add-corrected"), { hidden: !profile, textContent: `Add to ${profile}` });

  const short = photos.length && photos.length < ENOUGH && !profile ? `, ${ENOUGH - photos.length} to go` : "";
  $("#tray-count").textContent = `${count(photos.length, "photo")} ready${sending ? `, ${sending} to send` : short}`;
  $("#tray-progress").value = photos.length;
  $("#tray").replaceChildren(...photos.map(({ id, name, thumbnail }) =>
    make("button", { title: `Remove ${name}`, onclick: () => act(`/api/calibration/photos/${id}`, { method: "DELETE" }) },
      make("img", { src: thumbnail, alt: `Remove ${name}` }))));
  form.hidden = $("#empty-tray").hidden = !photos.length || sending > 0;
  Object.assign($("#add-to-profile"), { hidden: !profile, textContent: `Add these to ${profile}` });
}

function tell(title, ...rest) {
  $("#outcome").replaceChildren(make("div.panel", make("h2", title), ...rest));
  $("#calibrate .scroll").scrollTop = 0;
}

const asideList = (leaves) => leaves.map(({ name, reason, thumbnail }) =>
  make("div.aside", thumbnail && make("img", { src: thumbnail, alt: "" }), make("div", make("b", name), make("br"), sentence(reason))));

async function calibrate(order) {
  if (busy) return;
  busy = true;
  tell("Calibrating…", make("progress"));
  const vouch = !order.all_healthy && [
    make("p", "Look at the leaves themselves. A diseased leaf in a profile hides that disease."),
    make("button.wide", { onclick: () => calibrate({ ...order, all_healthy: true }) }, "I checked: all are healthy"),
  ];
  try {
    const { data } = await call("/api/calibration", { method: "POST", json: order, patience: CALIBRATION_MS });
    const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
    const aside = data.set_aside;
    tell(
      `Calibrated ${data.profile} on ${count(data.leaves, "leaf", "leaves")}`,
      make("p", `Scans now use it. Expect up to ${percent(data.false_alarms)} false alarms.`),
      data.sensitivity !== null && make("p", `It still finds ${percent(data.sensitivity)} of lesions painted on these leaves.`),
      aside.length > 0 && [make("h2", `Set aside: ${aside.length}`), ...asideList(aside)],
      aside.length > 0 && order.corrected && vouch,
    );
    await refreshDevice().catch(complain);
  } catch (error) {
    tell("Not calibrated", make("p", sentence(error.message)), asideList(error.set_aside ?? []), error.set_aside && vouch);
  }
  busy = false;
  await reload();
}

for (const input of ["#pick-healthy", "#take-healthy"]) onFiles($(input), (files) => post("calibration", files, ""));
on("corrected back device sent-calibration", () => $("#calibrate").hidden || reload());
on("outbox", () => $("#calibrate").hidden || draw());
form.onsubmit = (event) => {
  event.preventDefault();
  const name = form.elements.crop.value.trim();
  const taken = device.profiles.includes(name.toLowerCase());
  if (!taken || confirm(`Replace the profile ${name}, and forget its leaves?`)) calibrate({ name });
};
$("#add-to-profile").onclick = () => calibrate({ add: true });
$("#add-corrected").onclick = () => calibrate({ corrected: true });
$("#add-frame").onclick = () => act("/api/calibration/frames", { method: "POST" });
$("#empty-tray").onclick = () => confirm("Remove all these photos?") && act("/api/calibration/photos", { method: "DELETE" });
$("#profile").onchange = ({ target }) => act("/api/profile", { method: "PUT", json: { name: target.value } });
