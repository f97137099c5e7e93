// Why a photo has no verdict, with a step that can be taken on a phone.

import { sentence } from "./dom.js";

const STEPS = [
  [/not an image|animation|is empty/, "Pick a photo, or take a new one."],
  [/limit|too many pixels|megapixels|memory/, "Take it again, with the camera set to a smaller size."],
  [/^profile /, "Choose a profile made with this phone, under Calibrate."],
  [/band|colour/, "Take an ordinary colour photo."],
];
const FOR_A_TERMINAL = /--|copy it again|save (it|the frame)|crop or shrink|name a capture/;

/** A reason may end in advice of its own, after a semicolon or a colon. */
export function explained(reason, verdict = "error") {
  const [, cause, advice] = reason.match(/^(.*?)(?:[;:] (.*))?$/s);
  if (verdict !== "error" && advice && !FOR_A_TERMINAL.test(advice)) return sentence(reason);
  const said = /^not an image/.test(cause) ? "this file is not a photo that leafcheck reads" : FOR_A_TERMINAL.test(reason) ? cause : reason;
  const step = STEPS.find(([pattern]) => pattern.test(reason))?.[1];
  return `${sentence(said)} ${step ?? (verdict === "no_leaf" ? "Take it again, with one leaf nearly filling the picture." : "Take the photo again.")}`;
}
