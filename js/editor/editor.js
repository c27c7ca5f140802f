// The editor's frame: its tools, the pointer and the keys. Its host keeps the texts and the history.

import { ArrangeTool } from "./arrange_tool.js";
import { ArrowTool } from "./arrow_tool.js";
import { choice, group, icon } from "./controls.js";
import { html } from "./dom.js";
import { Live } from "./live.js";
import { Messages } from "./messages.js";
import { Player } from "./player.js";
import { SelectTool } from "./select_tool.js";
import { Stage } from "./stage.js";
import { EMPTY, merged, readText } from "./texts.js";

/** Pixels that tell a drag from a click. */
const SLACK = 4;
const TABS = {
  select: "Click the things that can move",
  arrange: "Correct the ground, and say what each object is",
  move: "Drag arrows, and watch the draft",
};

export class Editor {
  /** The widgets' texts, which are null if another node gives them, and what they hold. */
  texts = {};
  values = { ...EMPTY };
  damage = {};
  player = new Player();
  stage = new Stage(this.player.video);
  tools = {
    select: new SelectTool(this),
    arrange: new ArrangeTool(this),
    move: new ArrowTool(this),
  };

  /** `host` has `write(texts)`, `undo()`, `redo()`, `load()`, `lost(session)` and `used(tab)`. */
  constructor(host) {
    this.host = host;
    this.live = new Live(() => this.answered(), host.lost);
    this.tabs = choice(TABS, (name) => this.use(name) && this.draw());
    this.messages = new Messages(this);
    this.bar = html("div", { class: "toolbar" });
    const { stage, player } = this;
    const { busy, notice, doubts, status } = this.messages;
    const layers = [...stage.layers, notice];
    this.room = html("div", { class: "room", tabindex: 0 }, ...layers);
    const history = group(
      icon("undo", "Undo", host.undo),
      icon("refresh", "Redo", host.redo),
      icon("image", "Load the photo again, without running what follows", host.load),
    );
    const top = html("div", { class: "toolbar tabs" }, this.tabs.element, busy, history);
    const parts = [top, this.bar, this.room, player.element, doubts, status];
    this.element = html(
      "div",
      { class: "vimf-editor" },
      html("div", { class: "column" }, ...parts),
    );
    const listeners = {
      pointerdown: (event) => this.press(event),
      pointermove: (event) => this.move(event),
      pointerup: () => this.release(),
      pointercancel: () => this.rest(),
      pointerleave: () => this.pressed || this.rest(),
    };
    for (const entry of Object.entries(listeners)) stage.element.addEventListener(...entry);
    new ResizeObserver(() => this.draw()).observe(this.room);
  }

  /**
   * `session` names the node's inputs on the server, and `waitingFor` says why there is none.
   * `run` is the outcome of a run with these texts, and `offer` a `text` with an `action`.
   */
  show({ texts, session, waitingFor, run, offer, tab }) {
    const changed = Object.keys(texts).filter((name) => texts[name] !== this.texts[name]);
    for (const name of changed) {
      const { value, damage } = readText(name, texts[name] === null ? "" : texts[name]);
      this.values[name] = value;
      this.damage[name] = damage;
    }
    Object.assign(this, { texts, session, waitingFor, run, offer });
    if (changed.length)
      this.use(this.tab ?? tab ?? (this.values.arrows.length ? "move" : "select"));
    this.ask();
    this.draw();
  }

  /** Takes up a tool, or the arrows' if that one cannot be used here, and returns it. */
  use(name) {
    for (const tool of Object.values(this.tools)) tool.reset();
    this.tab = this.offers(name) ? name : "move";
    this.tool = this.tools[this.tab];
    this.bar.replaceChildren(...this.tool.bar);
    this.host.used(this.tab);
    if (this.tab !== "move") this.player.seek(0);
    return this.tool;
  }

  offers(name) {
    const given = name === "select" && this.live.views.board?.has_masks;
    return this.tools[name].widget in this.texts && !given;
  }

  commit(values) {
    Object.assign(this.values, values);
    const written = Object.keys(values).filter((name) => this.texts[name] !== null);
    const texts = Object.fromEntries(written.map((name) => [name, JSON.stringify(values[name])]));
    for (const name of written) this.damage[name] = undefined;
    this.texts = { ...this.texts, ...texts };
    this.edited = true;
    this.host.write(texts);
  }

  arrange(changes) {
    this.commit({ arrange: merged(this.values.arrange, changes) });
  }

  /** Shows what `changes` would do while they are still being dragged, one lift at a time. */
  tryOut(changes) {
    if (this.live.waiting) return;
    const arrange = JSON.stringify(merged(this.values.arrange, changes));
    this.live.follow(this.session, { ...this.texts, arrange }, "scene");
  }

  ask() {
    const hasObjects = this.values.select.length || this.live.views.board?.has_masks;
    const damaged = Object.values(this.damage).some(Boolean);
    this.live.follow(
      this.session,
      this.texts,
      damaged ? "board" : hasObjects ? "draft" : "objects",
    );
  }

  answered() {
    if (!this.offers(this.tab)) this.use("move");
    if (this.tool.drag?.draft && this.tab === "arrange") this.tryOut(this.tool.drag.draft);
    else this.ask();
    this.draw();
  }

  /** The outlined objects, with what the settings and the scene say of each. */
  get objects() {
    const { objects, scene } = this.live.views;
    const sources = [objects, scene, this.values.arrange];
    if (sources.some((source, k) => source !== this.described?.sources[k])) {
      const described = (objects?.objects ?? []).map((object) => {
        const { name, fixed } = scene?.bodies.find(({ number }) => number === object.number) ?? {};
        return {
          ...object,
          fixed,
          name: this.values.arrange.objects?.[object.number]?.name ?? name,
        };
      });
      this.described = { sources, objects: described };
    }
    return this.described.objects;
  }

  get draft() {
    return this.live.current.has("draft") ? this.live.views.draft : undefined;
  }

  /** What a run's own clip shows outranks the draft. */
  get outcome() {
    const paths = this.values.arrows.length ? (this.live.views.draft?.paths ?? []) : [];
    return { paths, verdicts: [], stale: !(this.draft || this.run), ...this.draft, ...this.run };
  }

  /** Returns whether the key was the editor's. Left to ComfyUI, it would delete the whole node. */
  key({ key, target }) {
    const typing = target.matches("input:not([type=range]), textarea, select, [contenteditable]");
    if (typing && key === "Enter" && this.element.contains(target))
      this.room.focus({ preventScroll: true });
    const active = this.tool?.highlighted || this.pressed;
    const deleting =
      ["Delete", "Backspace"].includes(key) && (active || this.element.contains(target));
    if (typing || !(deleting || (key === "Escape" && active))) return false;
    if (deleting && !this.pressed) this.tool.remove();
    else if (!this.pressed) this.tool.reset();
    this.room.focus({ preventScroll: true });
    this.rest();
    return true;
  }

  press(event) {
    if (event.button !== 0 || this.texts[this.tool.widget] === null) return;
    // This also commits a number that was being typed, while its arrow is still the selected one.
    const { target } = event;
    this.room.focus({ preventScroll: true });
    this.player.seek(0);
    const start = this.stage.pointOf(event);
    this.pressed = { start };
    const { altKey, ctrlKey, metaKey, shiftKey } = event;
    this.tool.press({ target, altKey, ctrlKey, metaKey, shiftKey }, start, this.stage.pick(start));
    this.stage.element.setPointerCapture(event.pointerId);
    this.draw();
  }

  move(event) {
    const { pressed, stage } = this;
    const point = stage.pointOf(event);
    let lit = stage.pick(point);
    if (pressed && (pressed.moved ||= stage.apart(point, pressed.start) > SLACK)) {
      lit = this.tool.move(event, point, lit);
    } else if (lit === this.lit) {
      return;
    }
    this.lit = lit;
    this.draw();
  }

  release() {
    this.pressed = null;
    this.tool.release();
    this.draw();
  }

  /** Gives up a drag. */
  rest() {
    this.pressed = this.lit = this.tool.drag = null;
    this.ask();
    this.draw();
  }

  draw() {
    const { tool, live, stage, player, draft } = this;
    if (!tool) return;
    const { board } = live.views;
    this.tabs.show(this.tab);
    this.tabs.element.hidden = !("select" in this.texts);
    this.tabs.buttons.forEach((each) => (each.disabled = !this.offers(each.value)));
    this.bar.inert = !board || this.texts[tool.widget] === null;
    tool.showBar();
    stage.fit(board, this.objects, [this.room.clientWidth, this.room.clientHeight]);
    stage.draw(() => tool.marks(), [this.lit?.number, tool.number]);
    player.show(draft?.video ?? undefined, this.edited && this.tab === "move");
    this.room.dataset.tool = this.tab;
    this.room.classList.toggle("on-object", Boolean(this.lit && !this.lit.fixed));
    this.messages.show();
  }
}
