// Ties one editor to its node. The plain widgets hold all that is saved, and every edit is one
// step in ComfyUI's own history.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { Editor } from "./editor.js";
import { addressOf, linkInto } from "./graph.js";
import { forgetBoard, outcomeFor, runFor } from "./runs.js";
import { EMPTY, WIDGETS } from "./texts.js";
import { feedOf } from "./upstream.js";

/** The mask editor saves under such a name, and has not changed the picture. */
const PAINTED = /clipspace/;
/** The tab of each editor by its address, since an undo makes the node anew. */
const tabs = new Map();
let loads = Date.now() % 1000;

const command = (id) => () => app.extensionManager.command.execute(id);
const blank = (name) => JSON.stringify(EMPTY[name]);

/** Says why ComfyUI refused to queue what feeds the editor, which is mostly a missing file. */
function refusalOf(error) {
  const [node] = Object.values(error.response?.node_errors ?? {});
  const fault = node?.errors[0];
  if (fault?.type !== "value_not_in_list") {
    return `What feeds this node cannot run: ${fault?.details || error.message}`;
  }
  return (
    `${node.class_type} lacks “${fault.extra_info.received_value}”. Download it or choose another; ` +
    "or, to go without depth, click MoGe depth and press Ctrl+M."
  );
}

export class Host {
  constructor(node) {
    this.node = node;
    this.widgets = node.widgets.filter(({ name }) => WIDGETS.includes(name));
    this.editor = new Editor({
      write: (texts) => this.write(texts),
      undo: command("Comfy.Undo"),
      redo: command("Comfy.Redo"),
      load: () => this.load(),
      lost: (board) => this.lost(board),
      used: (tab) => tabs.set(this.key, tab),
    });
  }

  get key() {
    return `${this.address?.workflow} ${this.address?.node}`;
  }

  get texts() {
    const text = ({ name, value }) => [name, linkInto(this.node, name) ? null : (value ?? "")];
    return Object.fromEntries(this.widgets.map(text));
  }

  write(texts, offer) {
    app.canvas.emitBeforeChange();
    for (const widget of this.widgets) widget.value = texts[widget.name] ?? widget.value;
    app.canvas.emitAfterChange();
    this.node.setDirtyCanvas(true);
    this.offer = offer;
    this.show();
  }

  /** Reads the graph again. `workflow` is the open one, serialised. */
  refresh(workflow = app.rootGraph.serialize()) {
    this.address = addressOf(this.node);
    if (!this.address) return;
    const before = this.feed;
    this.feed = feedOf(workflow, this.address.node);
    const photos = [before?.photo, this.feed.photo];
    if (photos.every(Boolean) && photos[0] !== photos[1]) {
      if (!PAINTED.test(photos[1])) this.startAfresh();
      this.loadIfPlain();
    }
    this.show();
  }

  /** What was drawn on one photo means nothing on the next, unless that is a version of it. */
  startAfresh() {
    const old = Object.entries(this.texts).filter(([name, text]) => text && text !== blank(name));
    if (!old.length) return;
    this.write(Object.fromEntries(old.map(([name]) => [name, blank(name)])), {
      text: "The photo has changed. ",
      label: "Bring back what was drawn",
      action: () => this.write(Object.fromEntries(old)),
    });
    this.editor.use("select");
  }

  show() {
    const { address, feed, texts, offer } = this;
    const session = address.source && runFor(address, feed)?.board;
    const run = outcomeFor(address, session, texts);
    const tab = tabs.get(this.key);
    this.editor.show({ texts, session, run, offer, tab, waitingFor: this.waitingFor });
  }

  get waitingFor() {
    const socket = this.widgets.length > 1 ? "a photo from Load Image" : "a scene from Lift 3D";
    if (!this.address.source) return { text: `Connect ${socket}.` };
    if (this.job) return { text: "Loading the photo. It waits for any job that is running." };
    return { text: this.refusal ?? "The photo is not loaded yet.", loadable: true };
  }

  /** Loads what has changed, once, if only plain nodes have to run for it. */
  loadIfPlain() {
    const { plain, inputs } = this.feed;
    const loaded = runFor(this.address, this.feed)?.inputs === inputs;
    if (plain && !loaded && this.tried !== inputs) this.load();
  }

  /** Runs what feeds the node, and the node itself with empty texts, which cannot fail. */
  async load() {
    const { node } = this.address;
    Object.assign(this, { tried: this.feed.inputs, job: true, refusal: undefined });
    this.editor.live.forget();
    this.show();
    try {
      const prompt = await app.graphToPrompt();
      const { inputs } = prompt.output[node];
      for (const { name } of this.widgets) inputs[name] = blank(name);
      // ComfyUI would answer the same text from its cache, without a new session.
      inputs.arrows += " ".repeat(++loads);
      await api.queuePrompt(-1, prompt, { partialExecutionTargets: [node] });
    } catch (error) {
      this.refusal = refusalOf(error);
      this.jobEnded();
    }
  }

  jobEnded() {
    this.job = false;
    if (this.address && this.feed) this.show();
  }

  lost(board) {
    forgetBoard(board);
    this.tried = undefined;
    this.show();
    if (this.editor.element.matches(":hover")) this.loadIfPlain();
  }

  /** A photo that is dropped on the editor goes to its Load Image. */
  get loader() {
    const source = this.node.graph?.getNodeById(linkInto(this.node, "image")?.origin_id);
    return source?.onDragDrop ? source : undefined;
  }
}
