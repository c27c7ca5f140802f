// Puts the editor into its node. The plain `arrows` widget holds all that is saved, and every
// edit is one step in ComfyUI's own history.

import { app } from "../../../scripts/app.js";
import { loadBoard } from "./board.js";
import { html } from "./dom.js";
import { Editor } from "./editor.js";
import { everyNode } from "./graph.js";
import { NODE, boardFor, outcomeFor, watchRuns } from "./runs.js";

const SIZE = [620, 560];
const LEAST_HEIGHT = 280;
const refreshers = new WeakMap();
let made = 0;

const linkInto = (node, name) =>
  node.graph?.getLink(node.inputs.find((input) => input.name === name)?.link);

/** The ids by which runs know an editor's node, if it is in the open workflow. */
function addressOf(node) {
  const found = [...everyNode()].find((each) => each.node === node);
  const link = linkInto(node, "scene");
  const source = found && link && found.prefix + link.origin_id;
  return found && { workflow: app.rootGraph.id, node: found.id, source };
}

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
  event.preventDefault();
  event.stopPropagation();
  app.canvas.canvas.dispatchEvent(new event.constructor(event.type, event));
}

function addEditor(node) {
  const widget = node.widgets.find(({ name }) => name === "arrows");
  const command = (id) => () => app.extensionManager.command.execute(id);
  const editor = new Editor({
    write(text) {
      app.canvas.emitBeforeChange();
      widget.value = text;
      app.canvas.emitAfterChange();
      node.setDirtyCanvas(true);
      show();
    },
    undo: command("Comfy.Undo"),
    redo: command("Comfy.Redo"),
    load: () => app.queuePrompt(0, 1, [addressOf(node).node]),
  });
  let loaded = {};

  function show() {
    const address = addressOf(node);
    if (!address) return;
    const text = linkInto(node, "arrows") ? null : (widget.value ?? "");
    const outcome = outcomeFor(address, loaded.name, text);
    editor.show({ text, outcome, board: loaded.board, connected: Boolean(address.source) });
  }

  async function refresh() {
    // A workflow that is being opened has its id and its links only once this call stack ends.
    await null;
    const wanted = () => boardFor(addressOf(node) ?? {});
    const name = wanted();
    const board = name && (await loadBoard(name));
    if (name === wanted()) loaded = { name, board };
    show();
  }

  refreshers.set(node, refresh);
  for (const hook of ["onAdded", "onConfigure", "onConnectionsChange"]) after(node, hook, refresh);
  after(widget, "callback", refresh);
  // Another extension may set the value without a word; the next edit must not overwrite it.
  editor.element.addEventListener("pointerenter", () => editor.text === widget.value || show());
  editor.element.addEventListener("wheel", passToCanvas, { passive: false });
  editor.element.addEventListener("pointerdown", passToCanvas);
  const options = { serialize: false, hideOnZoom: false, getMinHeight: () => LEAST_HEIGHT };
  // An undo rebuilds the node, and the Vue renderer keeps the old element unless the type is new.
  node.addDOMWidget("editor", `vimf-editor-${made++}`, editor.element, options).serialize = false;
  node.setSize(SIZE);
}

function refreshAll() {
  for (const { node } of everyNode()) refreshers.get(node)?.();
}

app.registerExtension({
  name: "VIMF.editor",
  init() {
    const href = new URL("editor.css", import.meta.url);
    document.head.append(html("link", { rel: "stylesheet", href }));
    watchRuns(refreshAll);
  },
  nodeCreated(node) {
    if (node.comfyClass === NODE) addEditor(node);
  },
  afterConfigureGraph: refreshAll,
});
