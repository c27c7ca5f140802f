// Gives the nodes that load scenes a preview of the chosen one, and Load Scene an upload.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { html } from "../editor/dom.js";
import { everyNode } from "../editor/graph.js";
import { Preview } from "./preview.js";
import { SUFFIX, upload } from "./upload.js";

const LOAD = "VIMFLoadScene";
const WIDGETS = new Map([
  [LOAD, "file"],
  ["VIMFLoadAuthorsScene", "folder"],
]);
const SIZE = [420, 300];
const LEAST_HEIGHT = 120;
const refreshers = new WeakMap();
/** The scenes that were saved or uploaded since the page got its list of them. */
const newFiles = new Set();
let made = 0;

function offer(name) {
  newFiles.add(name);
  refreshAll();
}

/** Lets a scene be dropped on the node, and gives a button that asks for one. */
function addUpload(node, widget, preview) {
  async function choose(file) {
    preview.say(`Uploading ${file.name}…`);
    try {
      const name = await upload(file);
      offer(name);
      app.canvas.emitBeforeChange();
      widget.value = name;
      app.canvas.emitAfterChange();
      node.setDirtyCanvas(true);
    } catch (error) {
      preview.say(error.message);
    }
  }
  const change = () => {
    if (picker.files.length) choose(picker.files[0]);
    picker.value = "";
  };
  const picker = html("input", { type: "file", accept: SUFFIX, hidden: "", change });
  node.onDragOver = ({ dataTransfer }) => dataTransfer.types.includes("Files");
  node.onDragDrop = ({ dataTransfer }) => {
    const file = [...dataTransfer.files].find(({ name }) => name.toLowerCase().endsWith(SUFFIX));
    return Boolean(file && choose(file));
  };
  return [picker, html("button", { click: () => picker.click() }, "Upload a scene")];
}

function addPreview(node, key) {
  const preview = new Preview();
  const widget = node.widgets.find(({ name }) => name === key);
  async function refresh() {
    // A workflow that is being opened has its values only once this call stack ends.
    await null;
    // An empty list leaves no value, which ComfyUI would report as a missing connection.
    widget.value ??= "";
    const listed = widget.options.values;
    const added = [...newFiles].filter((name) => key === "file" && !listed.includes(name));
    if (added.length) widget.options.values = [...listed, ...added];
    const linked = node.inputs.find(({ name }) => name === key)?.link != null;
    if (linked) preview.say(`The ${key} comes from another node.`);
    else preview.show(key, widget.value);
  }
  refreshers.set(node, refresh);
  const callback = widget.callback;
  widget.callback = (...values) => (refresh(), callback?.apply(widget, values));
  refresh();
  const buttons = node.comfyClass === LOAD ? addUpload(node, widget, preview) : [];
  const element = html("div", { class: "vimf-scene" }, ...buttons, preview.element);
  const options = { serialize: false, hideOnZoom: false, getMinHeight: () => LEAST_HEIGHT };
  // An undo rebuilds the node, and the Vue renderer keeps the old element unless the type is new.
  node.addDOMWidget("preview", `vimf-scene-${made++}`, element, options).serialize = false;
  node.setSize(SIZE);
}

function refreshAll() {
  for (const { node } of everyNode()) refreshers.get(node)?.();
}

app.registerExtension({
  name: "VIMF.scenes",
  init() {
    const href = new URL("scenes.css", import.meta.url);
    document.head.append(html("link", { rel: "stylesheet", href }));
    api.addEventListener("graphChanged", refreshAll);
    api.addEventListener("executed", ({ detail: { output } }) => {
      for (const { subfolder, filename } of (output?.vimf_notes && output.scenes) ?? []) {
        offer(`${[subfolder.replaceAll("\\", "/"), filename].filter(Boolean).join("/")} [output]`);
      }
    });
  },
  nodeCreated(node) {
    if (WIDGETS.has(node.comfyClass)) addPreview(node, WIDGETS.get(node.comfyClass));
  },
  afterConfigureGraph: refreshAll,
});
