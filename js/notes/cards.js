// Draws notes on cards that hang under their nodes. A card is no part of its node, so no node
// changes its size. It takes only the room that is free, and opens fully under the pointer.

import { app } from "../../../scripts/app.js";
import { classes, html } from "../editor/dom.js";

/** In the graph's pixels. */
const GAP = 2;
const LEAST_HEIGHT = 18;
const STALE = "Out of date: run again.";

const sheet = html("div", { class: "sheet" });
export const layer = html("div", { class: "vimf-notes" }, sheet);
/** By node: its card, and the JSON of what that shows. */
let cards = new Map();

function card(node, groups) {
  const paragraphs = groups.flatMap(({ notes, stale, title }) => [
    title && html("p", { class: "title" }, title),
    stale && html("p", { class: "mark" }, STALE),
    ...notes.map((note) => html("p", { class: classes({ stale }) }, note)),
  ]);
  const attributes = { class: "card", role: "note", tabindex: -1, "data-node": node.id };
  const text = html("div", { class: "text" }, ...paragraphs);
  return html("div", attributes, text, html("span", { class: "more" }, "more ▾"));
}

/** Shows, for each node in a map, its groups: `notes`, whether they are `stale`, and a `title`. */
export function showCards(groupsByNode) {
  const before = cards;
  cards = new Map();
  for (const [node, groups] of groupsByNode) {
    const json = JSON.stringify(groups);
    // A card that stays the same keeps its focus and the text that is selected in it.
    const same = before.get(node)?.json === json;
    cards.set(node, same ? before.get(node) : { json, element: card(node, groups) });
    if (!same) sheet.append(cards.get(node).element);
  }
  for (const [node, old] of before) if (cards.get(node) !== old) old.element.remove();
  placeCards();
}

/** A node's edges in the graph's pixels. The Vue renderer may draw it larger than its size. */
function edgesOf(node, elements) {
  const drawn = elements.get(String(node.id));
  const [left, top, width, height] = node.getBounding();
  const right = left + (drawn?.offsetWidth ?? width);
  return { left, top, right, bottom: top + (drawn?.offsetHeight ?? height) };
}

function roomBelow(own, all) {
  const below = all.filter(
    (other) => other.left < own.right && other.right > own.left && other.bottom > own.bottom,
  );
  return Math.min(...below.map((other) => other.top - own.bottom));
}

/** Moves the cards to their nodes. */
export function placeCards() {
  if (!cards.size) return;
  const { graph, ds } = app.canvas;
  const drawn = [...document.querySelectorAll(".lg-node[data-node-id]")];
  const elements = new Map(drawn.map((each) => [each.dataset.nodeId, each]));
  const edges = new Map(graph.nodes.map((node) => [node, edgesOf(node, elements)]));
  sheet.style.transform = `scale(${ds.scale}) translate(${ds.offset[0]}px, ${ds.offset[1]}px)`;
  sheet.style.setProperty("--readable", Math.max(1, 1 / ds.scale));
  for (const [node, { element }] of cards) {
    const own = edges.get(node);
    element.hidden = !own || Boolean(node.collapsed);
    if (element.hidden) continue;
    const room = Math.max(roomBelow(own, [...edges.values()]) - GAP, LEAST_HEIGHT);
    element.style.setProperty("--room", Number.isFinite(room) ? `${room}px` : "none");
    element.style.left = `${own.left}px`;
    element.style.top = `${own.bottom + GAP}px`;
    element.style.width = `${own.right - own.left}px`;
    element.classList.toggle("cut", element.firstChild.offsetHeight > room);
  }
}
