// The editor's behaviour. It knows nothing of ComfyUI: its host keeps the text and the history.

import { LIMITS, actionOf, headOf, needsHead, readArrows, stored } from "./arrows.js";
import { objectAt, titleOf } from "./board.js";
import { html } from "./dom.js";
import { Stage } from "./stage.js";
import { Toolbar } from "./toolbar.js";

/** Pixels that tell a drag from a click, and the least length of an arrow. */
const SLACK = 4;
const SHORTEST = 14;

export class Editor {
  arrows = [];
  selected = -1;
  action = "push";
  outcome = { paths: [], verdicts: [] };
  /** While a button is held: the `end` that moves, the arrow's `index`, its `start` and `draft`. */
  drag = null;

  /** `host` has `write(text)`, `undo()`, `redo()` and `load()`. */
  constructor(host) {
    this.host = host;
    this.stage = new Stage();
    this.toolbar = new Toolbar({
      ...host,
      action: (action) => this.choose(action),
      set: (key, value) => this.change({ [key]: value }),
      typed: () => this.room.focus({ preventScroll: true }),
      remove: () => this.remove(),
    });
    this.notice = html("div", { class: "notice" });
    this.status = html("div", { class: "status", role: "status" });
    this.room = html("div", { class: "room", tabindex: 0 }, this.stage.element, this.notice);
    this.element = html(
      "div",
      { class: "vimf-editor", keydown: (event) => this.key(event) },
      html("div", { class: "column" }, this.toolbar.element, this.room, this.status),
    );
    const listeners = {
      pointerdown: (event) => this.press(event),
      pointermove: (event) => this.move(event),
      pointerup: () => this.release(),
      pointercancel: () => this.rest(),
      pointerleave: () => this.drag || this.rest(),
    };
    for (const entry of Object.entries(listeners)) this.stage.element.addEventListener(...entry);
    new ResizeObserver(() => this.draw()).observe(this.room);
  }

  /** `text` is null when it comes from another node; `connected` is whether a scene does. */
  show({ text, board, outcome, connected }) {
    if (text !== this.text) {
      const { arrows, damage } = readArrows(text === null ? "" : text);
      Object.assign(this, { text, arrows, damage, selected: -1, drag: null });
      if (arrows.length) this.action = actionOf(arrows.at(-1));
    }
    Object.assign(this, { board, outcome, connected });
    this.showNotice();
    this.draw();
  }

  commit(arrows, selected) {
    Object.assign(this, { arrows, selected, damage: undefined, text: JSON.stringify(arrows) });
    this.host.write(this.text);
  }

  select(index) {
    this.selected = index;
    if (index >= 0) this.action = actionOf(this.arrows[index]);
  }

  change(changes) {
    const arrow = this.arrows[this.selected];
    if (arrow) this.commit(this.arrows.with(this.selected, { ...arrow, ...changes }), this.selected);
  }

  choose(action) {
    this.action = action;
    const arrow = this.arrows[this.selected];
    const headless = arrow && !headOf(arrow) && needsHead(action);
    this.change(headless ? { action, to: stored([arrow.tail[0] + 0.15, arrow.tail[1]]) } : { action });
    this.draw();
  }

  remove() {
    if (this.selected >= 0) this.commit(this.arrows.toSpliced(this.selected, 1), -1);
    this.room.focus({ preventScroll: true });
  }

  key(event) {
    const deleting = event.key === "Delete" || event.key === "Backspace";
    const escaping = event.key === "Escape" && (this.drag || this.selected >= 0);
    if (event.target.matches("input") || !(deleting || escaping)) return;
    // Left to ComfyUI, these keys would delete the whole node, or leave its subgraph.
    event.stopPropagation();
    event.preventDefault();
    if (deleting && !this.drag) this.remove();
    else if (!this.drag) this.select(-1);
    this.rest();
  }

  press(event) {
    if (event.button !== 0 || this.text === null || this.damage) return;
    const grabbed = event.target.closest("[data-arrow]");
    const end = event.target.dataset.end ?? "head";
    // This also commits a number that was being typed, while its arrow is still the selected one.
    this.room.focus({ preventScroll: true });
    const start = this.stage.pointOf(event);
    const object = this.stage.pick(start);
    if (grabbed) {
      this.select(Number(grabbed.dataset.arrow));
      this.drag = { start, end, index: this.selected, arrow: this.arrows[this.selected] };
    } else if (object && !object.fixed) {
      this.drag = { start, end, object, ...this.arrowFrom(object, event.shiftKey) };
    } else {
      this.select(-1);
    }
    this.stage.element.setPointerCapture(event.pointerId);
    this.draw();
  }

  /** A new arrow takes the place, speed and start of the object's own, unless it is `another`. */
  arrowFrom(object, another) {
    const own = (arrow) => objectAt(this.board, arrow.tail) === object;
    const chosen = this.arrows[this.selected];
    const old = chosen && own(chosen) ? this.selected : this.arrows.findIndex(own);
    const arrow = { tail: object.anchor, action: this.action };
    if (old >= 0 && !another) return { index: old, arrow: { ...this.arrows[old], ...arrow } };
    const starts = this.arrows.filter(own).map((each) => (each.at_s ?? 0) + 0.5);
    const at_s = Math.min(Number(Math.max(0, ...starts).toFixed(4)), LIMITS.at_s) || undefined;
    return { index: this.arrows.length, arrow: { ...arrow, at_s } };
  }

  move(event) {
    const { drag, stage } = this;
    const point = stage.pointOf(event);
    let lit = stage.pick(point);
    if (drag && (drag.draft || stage.apart(point, drag.start) > SLACK)) {
      if (drag.end === "tail") {
        drag.draft = { ...drag.arrow, tail: lit?.anchor ?? stored(point) };
      } else {
        if (event.ctrlKey || event.metaKey || lit === objectAt(this.board, drag.arrow.tail)) {
          lit = undefined;
        }
        const far = stage.apart(point, drag.arrow.tail) >= SHORTEST;
        const to = !lit && far ? stored(point) : undefined;
        drag.draft = { ...drag.arrow, onto: lit?.anchor, to };
      }
    } else if (lit === this.lit) {
      return;
    }
    this.lit = lit;
    this.draw();
  }

  release() {
    if (!this.drag) return;
    const { index, arrow, draft, object, end } = this.drag;
    const result = draft ?? arrow;
    // A stray arrow is mended one end at a time, so its head may move while its tail is astray.
    const placed = end === "head" || !this.fault(result, "tail");
    const whole = headOf(result) || !needsHead(actionOf(result));
    this.drag = null;
    if (!draft && index < this.arrows.length) this.select(index);
    else if (whole && placed && index < LIMITS.arrows) {
      this.commit(this.arrows.toSpliced(index, 1, result), index);
    } else if (object) this.select(-1);
    this.draw();
  }

  rest() {
    this.drag = this.lit = null;
    this.draw();
  }

  /** Why an arrow cannot run, if so; at one `end` only, if that is given. */
  fault(arrow, end) {
    const object = objectAt(this.board, arrow.tail);
    const target = arrow.onto && objectAt(this.board, arrow.onto);
    if (!object) return "starts on no object. Drag its dot to one, or delete it.";
    if (object.fixed) return "starts on a fixed object. Drag its dot to another, or delete it.";
    if (target === object) return "ends on its own object. Drag its head elsewhere.";
    if (arrow.onto && !target && end !== "tail") {
      return "has lost its target. Drag its head to an object or a spot, or delete it.";
    }
  }

  showNotice() {
    const button = (text, click) => html("button", { click }, text);
    let parts = [];
    if (this.damage) {
      const advice = `${this.damage} Mend the text above, or start again.`;
      parts = [advice, button("Clear the arrows", () => this.commit([], -1))];
    } else if (!this.board) {
      const count = this.arrows.length;
      const kept = count ? ` ${count > 1 ? `${count} arrows are` : "One arrow is"} drawn on it.` : "";
      parts = this.connected
        ? [`The photo appears after a run.${kept}`, button("Show the photo", this.host.load)]
        : [`Connect a scene from Lift 3D.${kept}`];
    }
    this.notice.replaceChildren(...parts);
  }

  draw() {
    const { drag, board, outcome } = this;
    const arrows = drag?.draft ? this.arrows.toSpliced(drag.index, 1, drag.draft) : this.arrows;
    const selected = drag?.draft ? drag.index : this.selected;
    const verdicts = drag?.draft ? [] : outcome.verdicts;
    const items = (board ? arrows : []).map((arrow, index) => ({
      arrow,
      object: objectAt(board, arrow.tail),
      selected: index === selected,
      broken: this.fault(arrow),
      missed: verdicts[index]?.met === false && (verdicts[index].why ?? "It missed."),
    }));
    this.toolbar.show(this.action, arrows[selected]);
    this.stage.fit(board, [this.room.clientWidth, this.room.clientHeight]);
    this.stage.draw(items, { ...outcome, stale: outcome.stale || drag?.draft }, this.lit);
    this.room.classList.toggle("on-object", Boolean(this.lit && !this.lit.fixed));
    const warning = !drag?.draft && this.warning(items);
    this.status.classList.toggle("warning", Boolean(warning));
    this.status.textContent = this.status.title = warning || this.hint(items[selected]);
  }

  warning(items) {
    const troubled = items.filter((item) => item.broken || item.missed);
    const item = troubled.find(({ selected }) => selected) ?? troubled[0];
    if (!item) return "";
    if (item.broken) return `The dashed arrow ${item.broken}`;
    return `The ${actionOf(item.arrow)} of ${titleOf(item.object)}: ${item.missed}`;
  }

  hint(item) {
    if (!this.board || this.damage) return "";
    if (this.text === null) return "The arrows come from another node. Disconnect it to draw here.";
    if (this.arrows.length >= LIMITS.arrows) return `${LIMITS.arrows} arrows is the limit.`;
    if (this.lit?.fixed && !this.drag) return "This object is fixed: it can be hit, but not moved.";
    if (!item) {
      const click = needsHead(this.action) ? "" : ` Click one to ${this.action} it on the spot.`;
      return `Drag from an object to a spot, or onto another object.${click}`;
    }
    if (item.broken) return "Let go on an object.";
    const { arrow, object } = item;
    const what = `${actionOf(arrow)} ${titleOf(object)}`;
    if (arrow.onto) {
      const free = this.drag ? " Hold Ctrl to aim at the spot instead." : "";
      return `${what} toward ${titleOf(objectAt(this.board, arrow.onto))}.${free}`;
    }
    if (!arrow.to) return `${what} on the spot.`;
    if (arrow.speed || actionOf(arrow) === "topple") return `${what} this way.`;
    const outside = arrow.to.some((share) => share < 0 || share > 1);
    return `${what} ${outside ? "out of the picture" : "to this spot"}.`;
  }
}
