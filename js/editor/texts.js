// The JSON in the node's widgets. The server validates it; here it is checked only as far as
// drawing needs, and keys that are not known are kept.

import { LIMITS, isArrow, isPoint } from "./arrows.js";

export const WIDGETS = ["select", "arrange", "arrows"];
export const EMPTY = { select: [], arrange: {}, arrows: [] };

const isRecord = (value) => value?.constructor === Object;
const arePoints = (value) => value == null || (Array.isArray(value) && value.every(isPoint));
const isBox = (value) => Array.isArray(value) && value.length === 4 && value.every(Number.isFinite);

/** One entry of `select`, in any of its three forms, as `{on, off, box}`. */
export function selectionOf(entry) {
  const given = isPoint(entry) ? { on: [entry] } : isBox(entry) ? { box: entry } : entry;
  return { on: given.on ?? [], off: given.off ?? [], box: given.box ?? undefined };
}

/** The shortest form of a selection. */
export function entryOf({ on, off, box }) {
  if (!off.length && on.length + Boolean(box) === 1) return box ?? on[0];
  return { on, off: off.length ? off : undefined, box };
}

const isEntry = (entry) =>
  isPoint(entry) ||
  isBox(entry) ||
  (isRecord(entry) && [entry.on, entry.off].every(arePoints) && (!entry.box || isBox(entry.box)));

function listFault(name, list, noun, isItem, limit) {
  if (!Array.isArray(list)) return `“${name}” is not a list in [brackets].`;
  if (list.length > limit) return `There are over ${limit} ${noun.toLowerCase()}s.`;
  const bad = list.findIndex((item) => !isItem(item));
  if (bad >= 0) return `${noun} ${bad + 1} in “${name}” has a bad point, word or number.`;
}

const FAULTS = {
  select: (value) => listFault("select", value, "Object", isEntry, LIMITS.objects),
  arrows: (value) => listFault("arrows", value, "Arrow", isArrow, LIMITS.arrows),
  arrange(value) {
    if (!isRecord(value)) return "“arrange” is not in {braces}.";
    const { at, outline } = value.ground ?? {};
    if (!arePoints(outline) || (at && !isPoint(at))) return "The ground has a bad spot.";
    const joints = Object.values(value.objects ?? {}).map((own) => own ?? {});
    if (
      joints.some(
        ({ hinge, hangs_from }) => !arePoints(hinge) || (hangs_from && !isPoint(hangs_from)),
      )
    ) {
      return "A string or a hinge has a bad spot.";
    }
  },
};

/** `{value}`, with a sentence in `damage` if a widget's text cannot be drawn. */
export function readText(name, text) {
  const damaged = (damage) => ({ value: EMPTY[name], damage });
  if (typeof text !== "string") return damaged(`“${name}” is not text.`);
  if (text.length > LIMITS.characters) return damaged(`“${name}” is too long.`);
  let value;
  try {
    value = text.trim() ? JSON.parse(text) : EMPTY[name];
  } catch {
    return damaged(`“${name}” is not valid JSON.`);
  }
  const fault = FAULTS[name](value);
  return fault ? damaged(fault) : { value };
}

/** A record with `changes` merged in at any depth. Null removes a key, and empty records go. */
export function merged(record, changes) {
  const result = { ...record };
  for (const [key, change] of Object.entries(changes)) {
    result[key] = isRecord(change) ? merged(result[key], change) : change;
    const empty = isRecord(result[key]) && !Object.keys(result[key]).length;
    if (result[key] == null || empty) delete result[key];
  }
  return result;
}

/** `arrange` after the object of this number is gone, and the later ones have moved up. */
export function withoutObject(arrange, number) {
  const renumbered = (other) => (Number(other) === number ? null : other - (other > number));
  const objects = Object.entries(arrange.objects ?? {})
    .filter(([key]) => renumbered(key))
    .map(([key, settings]) => {
      const under = settings?.stands_on;
      return [renumbered(key), { ...settings, stands_on: under > 0 ? renumbered(under) : under }];
    });
  return merged({ ...arrange, objects: {} }, { objects: Object.fromEntries(objects) });
}
