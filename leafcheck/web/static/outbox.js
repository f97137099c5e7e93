// Photos and notes stay on the phone until the device has them, and are sent whenever it answers.
// Sending one twice does no harm: the device knows it again.

import { clock, device, link, upload } from "./api.js";
import { emit, on } from "./dom.js";
import * as storage from "./storage.js";

const PATHS = { scan: "/api/scans", calibration: "/api/calibration/photos", note: "/api/notes" };
const SLOW_MS = 6000; // then it is shown as waiting
const RETRY_MS = 3000;
const DISMISSED_SECONDS = 86_400; // for which Dismiss can be undone
const THUMBNAIL = 112;

/** Each has its `card`, which is stored, and what is known of it while the page is open. */
let items = [];
let working = false;
let counter = 0;

export const outbox = (kind) => items.filter(({ card }) => !kind || card.kind === kind);
export const unsent = (kind) => outbox(kind).filter(({ card }) => !card.dismissed);
export const onItsWay = (kind) => unsent(kind).filter(({ card }) => !card.refused);

/** `file` is a photo, or a note's JSON. */
export async function post(kind, files, tag) {
  const added = files.map((file) => {
    const id = `${Date.now()} ${String((counter += 1)).padStart(6, "0")} ${Math.random()}`;
    const card = { id, kind, name: file.name, tag, taken: clock() };
    if (!file.size) card.refused = "the file is empty";
    if (file.size > device.largest_upload) card.refused = `it is over the limit of ${device.largest_upload / 1e6} MB`;
    return { card, file, attempts: 0, delayed: !link.up };
  });
  items.push(...added);
  emit("outbox");
  for (const item of added) {
    await keep(item);
    work();
  }
}

async function keep(item) {
  try {
    await storage.put(item.card, item.card.refused ? null : await item.file.arrayBuffer());
    item.file = null;
  } catch {
    item.unkept = true; // the phone is full, or the browser stores nothing
  }
  item.ready = true;
  emit("outbox");
}

const contentOf = async (item) => item.file ?? storage.bytesOf(item.card.id);

async function change(item, changes) {
  Object.assign(item.card, changes);
  emit("outbox");
  if (!item.unkept && items.includes(item)) await storage.put(item.card).catch(() => {});
}

export const dismiss = (item) => change(item, { dismissed: clock() });
export const restore = (item) => change(item, { dismissed: null }).then(work);

export function sendNow(item) {
  item.notBefore = 0;
  work({ anyway: true });
}

async function forget(item) {
  items = items.filter((other) => other !== item);
  await storage.remove(item.card.id).catch(() => {});
}

/** One that keeps failing goes behind the others. */
function next() {
  const due = onItsWay().filter((item) => item.ready && !(item.notBefore > performance.now()));
  return due.sort((first, second) => first.attempts - second.attempts)[0];
}

async function work({ anyway } = {}) {
  if (working) return;
  working = true;
  for (let item; (link.up || anyway) && (item = next()); anyway = false) await send(item);
  working = false;
  if (!link.up) delay(onItsWay());
}

function delay(slow) {
  if (slow.every((item) => item.delayed)) return;
  slow.forEach((item) => (item.delayed = true));
  emit("outbox");
}

async function send(item) {
  const { kind, name, tag, taken } = item.card;
  const timer = setTimeout(() => delay(onItsWay().filter((other) => other === item)), SLOW_MS);
  try {
    const content = await contentOf(item);
    const query = new URLSearchParams({ name, tag, taken, clock: clock() });
    // Without content, another tab of this page has sent it.
    const answer = content && (await upload(`${PATHS[kind]}?${query}`, new Blob([content]), (item.attempts += 1)));
    await forget(item);
    if (answer) emit(`sent-${kind}`, { ...answer, item });
  } catch (error) {
    const isFinal = [400, 413, 415].includes(error.status);
    item.failure = error.unreachable || isFinal ? null : error.message;
    item.notBefore = performance.now() + (error.unreachable ? 1000 : RETRY_MS * Math.min(item.attempts, 10));
    item.delayed = true;
    if (isFinal) await change(item, { refused: error.message });
  }
  clearTimeout(timer);
  emit("outbox");
}

let drawing = Promise.resolve();

/** Made once, and one at a time, since each takes the whole photo's memory. */
export function requestThumbnail(item) {
  if (item.asked || !item.ready || "thumbnail" in item.card || item.card.kind === "note") return;
  item.asked = true;
  drawing = drawing.then(async () => change(item, { thumbnail: await thumbnailOf(item).catch(() => null) }));
}

async function thumbnailOf(item) {
  const image = await createImageBitmap(new Blob([await contentOf(item)]));
  const side = Math.min(image.width, image.height);
  const canvas = Object.assign(document.createElement("canvas"), { width: THUMBNAIL, height: THUMBNAIL });
  canvas.getContext("2d").drawImage(image, (image.width - side) / 2, (image.height - side) / 2, side, side, 0, 0, THUMBNAIL, THUMBNAIL);
  image.close();
  return canvas.toDataURL("image/jpeg", 0.7);
}

export async function openOutbox() {
  const kept = (await storage.cards().catch(() => [])).filter(({ id }) => !items.some(({ card }) => card.id === id));
  items.unshift(...kept.map((card) => ({ card, attempts: 0, delayed: true, ready: true })));
  for (const item of items) if (item.card.dismissed && clock() - item.card.dismissed > DISMISSED_SECONDS) forget(item);
  emit("outbox");
  on("back gone", () => work());
  setInterval(work, 1000);
  work();
}

addEventListener("beforeunload", (event) => unsent().some((item) => item.file) && event.preventDefault());
