// Puts the editor into its nodes, and passes ComfyUI's events on to it.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { html } from "./dom.js";
import { everyNode } from "./graph.js";
import { absorbGrowth } from "./history.js";
import { Host } from "./host.js";
import { NODES, watchRuns } from "./runs.js";
import { PHOTOS } from "./upstream.js";

const SIZES = { VIMFEditor: [900, 760], VIMFDrawPushes: [620, 600] };
const LEAST_HEIGHT = 320;
const hosts = new WeakMap();
let made = 0;

const openHosts = () => [...everyNode()].map(({ node }) => hosts.get(node)).filter(Boolean);

function after(owner, name, callback) {
  const original = owner[name];
  owner[name] = function (...values) {
    const result = original?.apply(this, values);
    callback();
    return result;
  };
}

/** The wheel and the middle button zoom and pan the graph, as they do on the rest of the node. */
function passToCanvas(event) {
  if (event.type === "pointerdown" && event.button !== 1) return;
  const list = event.target.closest(".doubts, .status");
  if (list && list.scrollHeight > list.clientHeight) return event.stopPropagation();
  event.preventDefault();
  event.stopPropagation();
  app.canvas.canvas.dispatchEvent(new event.constructor(event.type, event));
}

function addEditor(node) {
  const host = new Host(node);
  const { element } = host.editor;
  hosts.set(node, host);
  for (const hook of ["onAdded", "onConfigure", "onConnectionsChange"])
    after(node, hook, refreshSoon);
  // A photo that comes with a stored state is no swap.
  after(node, "onConfigure", () => (host.feed = undefined));
  for (const widget of host.widgets) after(widget, "callback", refreshSoon);
  element.addEventListener("pointerenter", () => {
    // Another extension may set a value without a word; the next edit must not overwrite it.
    host.refresh();
    if (host.address) host.loadIfPlain();
  });
  element.addEventListener("wheel", passToCanvas, { passive: false });
  element.addEventListener("pointerdown", passToCanvas);
  for (const type of ["dragover", "drop"]) {
    element.addEventListener(type, (event) => {
      if (!host.loader) return;
      event.preventDefault();
      event.stopPropagation();
      if (type === "drop") host.loader.onDragDrop(event);
    });
  }
  const options = { serialize: false, hideOnZoom: false, getMinHeight: () => LEAST_HEIGHT };
  // An undo rebuilds the node, and the Vue renderer keeps the old element unless the type is new.
  node.addDOMWidget("editor", `vimf-editor-${made++}`, element, options).serialize = false;
  node.setSize(SIZES[node.comfyClass]);
}

let refreshing;

/** A workflow that is being opened has its id and its links only once this call stack ends. */
function refreshSoon() {
  refreshing ??= Promise.resolve().then(() => {
    refreshing = undefined;
    const open = openHosts();
    const workflow = open.length && app.rootGraph.serialize();
    for (const host of open) host.refresh(workflow);
  });
}

/** What is highlighted in an editor takes the keys, wherever the focus has gone since. */
function watchKeysAndClicks() {
  const keydown = (event) => {
    if (!openHosts().some(({ editor }) => editor.element.checkVisibility() && editor.key(event)))
      return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  const pointerdown = ({ target }) => {
    if (!target.closest?.("canvas, .lg-node, .vimf-editor")) return;
    for (const { editor } of openHosts()) {
      if (editor.element.contains(target) || !editor.tool?.highlighted) continue;
      // This commits what was being typed, while its arrow or object is still highlighted.
      editor.element.querySelector(":focus")?.blur();
      editor.tool.reset();
      editor.draw();
    }
  };
  for (const [type, listener] of Object.entries({ keydown, pointerdown })) {
    window.addEventListener(type, () => openHosts().length && absorbGrowth(), true);
    window.addEventListener(type, listener, true);
  }
}

function watchServer() {
  watchRuns(refreshSoon);
  api.addEventListener("graphChanged", refreshSoon);
  api.addEventListener("status", ({ detail }) => {
    if (!detail?.exec_info?.queue_remaining) for (const host of openHosts()) host.jobEnded();
  });
  api.addEventListener("vimf.fetching", ({ detail: { share } }) => {
    for (const { editor } of openHosts()) {
      editor.messages.fetching =
        share < 0.99 && `Fetching SAM 2.1, once: ${Math.round(100 * share)}%`;
      editor.draw();
    }
  });
}

app.registerExtension({
  name: "VIMF.editor",
  init() {
    const href = new URL("editor.css", import.meta.url);
    document.head.append(html("link", { rel: "stylesheet", href }));
    watchKeysAndClicks();
    watchServer();
  },
  nodeCreated(node) {
    if (NODES.includes(node.comfyClass)) addEditor(node);
    // An upload ends long after the gesture that began it, and so the graph reports no change.
    if (PHOTOS.includes(node.comfyClass)) after(node.widgets[0], "callback", refreshSoon);
  },
  afterConfigureGraph: refreshSoon,
});
