// An object's string or hinge: where it starts out, its marks, and how a drag changes it.

import { stored } from "./arrows.js";
import { tint } from "./board.js";
import { circle, svg } from "./dom.js";

export const JOINTS = ["hangs_from", "hinge"];

/** A new string goes straight up by the object's height, and a new hinge down its left side. */
export function firstJoint({ outline }, joint) {
  const [xs, ys] = [0, 1].map((axis) => outline.flat().map((point) => point[axis]));
  const [left, top, bottom] = [Math.min(...xs), Math.min(...ys), Math.max(...ys)];
  const above = [(left + Math.max(...xs)) / 2, Math.max(2 * top - bottom, Math.min(top - 0.05, 0))];
  return {
    hangs_from: joint === "hangs_from" ? stored(above) : null,
    hinge: joint === "hinge" ? [top, bottom].map((y) => stored([left, y])) : null,
  };
}

export const movedJoint = ({ hinge }, index, point) =>
  hinge ? { hinge: hinge.with(index, stored(point)) } : { hangs_from: stored(point) };

export function jointMarks(stage, object, { hangs_from, hinge }) {
  const spots = hinge ?? (hangs_from && [hangs_from]);
  if (!spots) return null;
  const handle = { class: "grip", "data-handle": "joint", "data-number": object.number };
  return svg(
    "g",
    { class: "joint", style: tint(object) },
    svg("path", { class: "plumb", d: stage.line(hinge ?? [hangs_from, object.anchor]) }),
    ...spots.map((spot, k) =>
      circle(stage.held(stage.xy(spot)), 6, { ...handle, "data-index": k }),
    ),
  );
}
