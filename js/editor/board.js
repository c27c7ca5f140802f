// The photo and its objects, as nodes/editor.py leaves them in ComfyUI's temp folder.

import { api } from "../../../scripts/api.js";

const KEPT = 16;
const boards = new Map();

/** `{size, objects, photo}`, or null if the server no longer has it, as after a restart. */
export async function loadBoard(name) {
  if (boards.has(name)) return boards.get(name);
  const file = (suffix) =>
    `/view?${new URLSearchParams({ type: "temp", subfolder: "vimf", filename: name + suffix })}`;
  try {
    const reply = await api.fetchApi(file(".json"), { cache: "no-store" });
    if (!reply.ok) return null;
    boards.set(name, { ...(await reply.json()), photo: api.apiURL(file(".jpg")) });
  } catch {
    return null;
  }
  if (boards.size > KEPT) boards.delete(boards.keys().next().value);
  return boards.get(name);
}

function encloses(outline, [u, v]) {
  let inside = false;
  for (const loop of outline) {
    loop.forEach(([u1, v1], i) => {
      const [u0, v0] = loop.at(i - 1);
      if (v0 > v !== v1 > v && u < u0 + ((u1 - u0) * (v - v0)) / (v1 - v0)) inside = !inside;
    });
  }
  return inside;
}

/** The object at a point in shares of the photo. One too thin for an outline has its anchor. */
export function objectAt(board, point) {
  return (
    board.objects.find(({ anchor }) => anchor[0] === point[0] && anchor[1] === point[1]) ??
    board.objects.find(({ outline }) => encloses(outline, point))
  );
}

export const titleOf = (object) =>
  `object ${object.number}` + (object.name ? ` (${object.name})` : "");
