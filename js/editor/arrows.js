// One arrow, as vimf_core/direct/drawn_pushes.py reads it.

export const ACTIONS = {
  push: "Slide or roll it",
  topple: "Tip it over",
  drop: "Let it fall",
  throw: "Send it through the air",
  spin: "Twirl it",
  turn: "Turn it evenly, as on a turntable",
  move: "Take it along the path that you draw",
};
export const LIMITS = {
  ...{ arrows: 255, objects: 64, characters: 100_000, via: 255 },
  ...{ speed: 200, at_s: 120, duration_s: 120, degrees: 36_000 },
};

export const isPoint = (value) =>
  Array.isArray(value) && value.length === 2 && value.every(Number.isFinite);

export const isArrow = (value) =>
  isPoint(value?.tail) &&
  [value.to, value.onto].every((head) => head == null || isPoint(head)) &&
  (value.via == null || (Array.isArray(value.via) && value.via.every(isPoint))) &&
  [value.speed, value.at_s, value.duration_s, value.degrees].every(
    (number) => number == null || Number.isFinite(number),
  ) &&
  typeof (value.action ?? "") === "string" &&
  Object.hasOwn(ACTIONS, actionOf(value));

export const actionOf = (arrow) => (arrow.action ?? "push").trim().toLowerCase();
export const headOf = (arrow) => arrow.onto ?? arrow.to;
export const needsHead = (action) => !["drop", "spin", "turn"].includes(action);
export const isDriven = (arrow) => ["turn", "move"].includes(actionOf(arrow));
/** The spots through which a move goes before its head. */
export const viaOf = (arrow) => (actionOf(arrow) === "move" && arrow.to && arrow.via) || [];

/** A point as it is stored: to a fraction of a pixel, and at most two photos off screen. */
export const stored = (point) =>
  point.map((share) => Number(Math.min(Math.max(share, -2), 3).toFixed(4)));

/** Such as "throw · 1.2 m/s · at 0.5 s". */
export function caption(arrow) {
  const pace = isDriven(arrow)
    ? [arrow.degrees && `${arrow.degrees}°`, arrow.duration_s && `in ${arrow.duration_s} s`]
    : [arrow.speed && `${arrow.speed} m/s`];
  const parts = [...pace, arrow.at_s && `at ${arrow.at_s} s`];
  return [actionOf(arrow), ...parts.filter(Boolean)].join(" · ");
}
