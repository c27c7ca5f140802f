// Shows what the pack's nodes have to say about a run: guesses, misses and their cures.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { html } from "../editor/dom.js";
import { everyNode } from "../editor/graph.js";
import { layer, placeCards, showCards } from "./cards.js";
import { settingsOf } from "../editor/upstream.js";
import { notesIn, watchNotes } from "./store.js";

/** Gives the open graph's nodes their notes. A subgraph's node gets those of the nodes in it. */
function refresh() {
  const entries = notesIn(app.rootGraph.id).filter(([, { notes }]) => notes.length);
  const nodes = new Map([...everyNode()].map(({ id, node }) => [id, node]));
  const workflow = entries.length && app.rootGraph.serialize();
  const groups = new Map();
  for (const [id, { type, notes, source, settings, superseded }] of entries) {
    const owner = nodes.get(id);
    const path = id.split(":").map((_, last, parts) => parts.slice(0, last + 1).join(":"));
    const shown = path.map((id) => nodes.get(id)).find((node) => node?.graph === app.canvas.graph);
    if (!shown || owner?.type !== type) continue;
    const stale = superseded || settings !== settingsOf(workflow, source);
    const title = shown !== owner && owner.title;
    groups.set(shown, [...(groups.get(shown) ?? []), { notes, stale, title }]);
  }
  showCards(groups);
}

/** The wheel zooms the graph over a card too, unless the card itself can scroll. */
function passToCanvas(event) {
  const card = event.target.closest(".card");
  if (card.scrollHeight > card.clientHeight + 1) return;
  event.preventDefault();
  app.canvas.canvas.dispatchEvent(new WheelEvent(event.type, event));
}

app.registerExtension({
  name: "VIMF.notes",
  setup() {
    const { canvas } = app;
    const href = new URL("notes.css", import.meta.url);
    document.head.append(html("link", { rel: "stylesheet", href }));
    canvas.canvas.parentElement.append(layer);
    layer.addEventListener("wheel", passToCanvas, { passive: false });
    const draw = canvas.onDrawForeground;
    canvas.onDrawForeground = function (...values) {
      draw?.apply(this, values);
      placeCards();
    };
    watchNotes(refresh);
    api.addEventListener("graphChanged", refresh);
    // The canvas has its new graph only once this call stack ends.
    canvas.canvas.addEventListener("litegraph:set-graph", () => queueMicrotask(refresh));
  },
  afterConfigureGraph: refresh,
});
