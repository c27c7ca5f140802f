// Draws and changes the arrows.

import { arrowMark, pathMarks } from "./arrow_marks.js";
import { ACTIONS, LIMITS, actionOf, headOf, isDriven, needsHead, stored } from "./arrows.js";
import { objectAt, titleOf } from "./board.js";
import { button, choice, group, icon, menu, numberField } from "./controls.js";

/** The least length of an arrow, in pixels. */
const SHORTEST = 14;
/** A drawn path keeps a spot every so many pixels, which evens out the hand. */
const PATH_STEP = 40;

export class ArrowTool {
  widget = "arrows";
  selected = -1;
  /** The action of the next arrow. */
  action = "push";
  /** While a button is held: the `end` that moves, the arrow's `index`, and its `draft`. */
  drag = null;

  constructor(editor) {
    this.editor = editor;
    const choose = (action) => {
      Object.assign(this, { action, selected: -1 });
      editor.draw();
    };
    // The tab above is also called "move".
    this.actions = choice(ACTIONS, choose, { move: "path" });
    const number = (name, label, unit, placeholder, title) =>
      numberField({ name, label, unit, placeholder, title, most: LIMITS[name] }, (value) =>
        this.change({ [name]: value }),
      );
    this.kind = menu({ name: "action", label: "this arrow" }, (action) => this.makeIt(action));
    this.speed = number(
      "speed",
      "speed",
      "m/s",
      "auto",
      "Left empty, a speed is found that does it",
    );
    this.start = number("at_s", "start", "s", "0", "When it happens, in simulated seconds");
    this.duration = number("duration_s", "takes", "s", "4.5", "How long it takes");
    this.degrees = number("degrees", "turns", "°", "auto", "A full turn, or none in a move");
    this.facing = button("Face the path", "It turns with the bends, as a car does", () =>
      this.change({ face_path: !this.arrows[this.selected].face_path || undefined }),
    );
    this.bin = icon("trash", "Delete the arrow", () => this.remove());
    const own = [this.kind, this.speed, this.duration, this.degrees, this.start].map(
      ({ element }) => element,
    );
    this.bar = [this.actions.element, group(...own, this.facing, this.bin)];
  }

  get arrows() {
    return this.editor.values.arrows;
  }

  get highlighted() {
    return this.selected >= 0;
  }

  objectAt = (point) => objectAt(this.editor.objects, point);

  reset() {
    this.selected = -1;
    this.drag = null;
  }

  commit(arrows, selected) {
    this.selected = selected;
    this.editor.commit({ arrows });
  }

  change(changes) {
    const arrow = this.arrows[this.selected];
    if (arrow)
      this.commit(this.arrows.with(this.selected, { ...arrow, ...changes }), this.selected);
  }

  makeIt(action) {
    const arrow = this.arrows[this.selected];
    const headless = !headOf(arrow) && needsHead(action);
    this.change(
      headless ? { action, to: stored([arrow.tail[0] + 0.15, arrow.tail[1]]) } : { action },
    );
  }

  remove() {
    if (this.highlighted) this.commit(this.arrows.toSpliced(this.selected, 1), -1);
  }

  press({ target, shiftKey }, point, object) {
    const grabbed = target.closest("[data-arrow]");
    const end = target.dataset.end ?? "head";
    if (grabbed) {
      this.selected = Number(grabbed.dataset.arrow);
      this.drag = { end, index: this.selected, arrow: this.arrows[this.selected] };
    } else if (object && !object.fixed) {
      this.drag = { end: "head", object, ...this.arrowFrom(object, shiftKey) };
    } else {
      this.selected = -1;
    }
  }

  /** A new arrow takes the place and the start of the object's own, unless it is `another`. */
  arrowFrom(object, another) {
    const own = (arrow) => this.objectAt(arrow.tail)?.number === object.number;
    const chosen = this.arrows[this.selected];
    const old = chosen && own(chosen) ? this.selected : this.arrows.findIndex(own);
    const arrow = { tail: object.anchor, action: this.action };
    if (old >= 0 && !another)
      return { index: old, arrow: { ...arrow, at_s: this.arrows[old].at_s } };
    const starts = this.arrows.filter(own).map((each) => (each.at_s ?? 0) + 0.5);
    const at_s = Math.min(Number(Math.max(0, ...starts).toFixed(4)), LIMITS.at_s) || undefined;
    return { index: this.arrows.length, arrow: { ...arrow, at_s } };
  }

  /** Returns the object that stays lit. */
  move({ ctrlKey, metaKey }, point, object) {
    const { drag } = this;
    if (drag?.end === "tail") {
      drag.draft = { ...drag.arrow, tail: object?.anchor ?? stored(point) };
    } else if (drag) {
      const own = object?.number === this.objectAt(drag.arrow.tail)?.number;
      if (ctrlKey || metaKey || own) object = undefined;
      const far = this.editor.stage.apart(point, drag.arrow.tail) >= SHORTEST;
      const to = !object && far ? stored(point) : undefined;
      drag.draft = { ...drag.arrow, onto: object?.anchor, to };
      if (drag.object && actionOf(drag.arrow) === "move")
        Object.assign(drag.draft, this.trail(point));
    }
    return object;
  }

  /** Notes where the pointer goes in a new move, and returns the path. It may end at its start. */
  trail(point) {
    const { drag } = this;
    const far = (from, least) => this.editor.stage.apart(point, from) >= least;
    const spots = (drag.spots ??= []);
    if (far(spots.at(-1) ?? drag.arrow.tail, PATH_STEP) && spots.length < LIMITS.via) {
      spots.push(stored(point));
    }
    const via = spots.length && !far(spots.at(-1), PATH_STEP / 2) ? spots.slice(0, -1) : [...spots];
    if (!via.length || drag.draft.onto) return {};
    return { via, to: drag.draft.to ?? drag.arrow.tail };
  }

  release() {
    if (!this.drag) return;
    const { index, arrow, draft, object, end } = this.drag;
    const result = draft ?? arrow;
    // A stray arrow is mended one end at a time, so its head may move while its tail is astray.
    const placed = end === "head" || !this.fault(result, "tail");
    const whole = headOf(result) || !needsHead(actionOf(result));
    this.drag = null;
    if (!draft && index < this.arrows.length && !(object && whole)) this.selected = index;
    else if (whole && placed && index < LIMITS.arrows) {
      this.commit(this.arrows.toSpliced(index, 1, result), index);
    } else if (object) this.selected = -1;
  }

  /** Why an arrow cannot run, if so; at one `end` only, if that is given. */
  fault(arrow, end) {
    const object = this.objectAt(arrow.tail);
    const target = arrow.onto && this.objectAt(arrow.onto);
    if (!object) return "starts on no object. Drag its dot to one, or delete it.";
    if (object.fixed) return "starts on a fixed object. Drag its dot to another, or delete it.";
    if (target === object) return "ends on its own object. Drag its head elsewhere.";
    if (arrow.onto && !target && end !== "tail") {
      return "has lost its target. Drag its head to an object or a spot, or delete it.";
    }
  }

  /** The arrows as they are drawn, with the one that is being dragged. */
  get items() {
    const { index: dragged, draft } = this.drag ?? {};
    const { outcome, live } = this.editor;
    if (!live.views.objects) return [];
    const arrows = draft ? this.arrows.toSpliced(dragged, 1, draft) : this.arrows;
    return arrows.map((arrow, index) => ({
      arrow,
      start: this.startOf(arrows, index, !draft && outcome.starts?.[index]),
      object: this.objectAt(arrow.tail),
      selected: index === (draft ? dragged : this.selected),
      broken: live.current.has("objects") && this.fault(arrow),
      missed: !draft && outcome.verdicts[index]?.met === false && outcome.verdicts[index].why,
    }));
  }

  /** A later push starts where the draft has its object then, or else at the last one's head. */
  startOf(arrows, index, simulated) {
    const { tail, at_s } = arrows[index];
    const object = this.objectAt(tail);
    if (!at_s || !object) return tail;
    if (simulated) return this.objectAt(simulated) === object ? tail : simulated;
    const before = arrows.filter((a) => (a.at_s ?? 0) < at_s && this.objectAt(a.tail) === object);
    const last = before.toSorted((a, b) => (a.at_s ?? 0) - (b.at_s ?? 0)).at(-1);
    return (last && headOf(last)) ?? tail;
  }

  marks() {
    const { stage, outcome } = this.editor;
    const { items } = this;
    const arrows = items.map((item, index) => arrowMark(stage, item, index));
    const paths = pathMarks(stage, { ...outcome, stale: outcome.stale || this.drag?.draft });
    return {
      under: [paths, ...arrows.filter((_, index) => !items[index].selected)],
      over: arrows.filter((_, index) => items[index].selected),
    };
  }

  showBar() {
    const arrow = this.arrows[this.selected];
    this.actions.show(this.action);
    this.kind.show(
      arrow && actionOf(arrow),
      Object.keys(ACTIONS).map((name) => [name, name]),
    );
    this.speed.show(arrow && (arrow.speed || ""));
    this.duration.show(arrow && (arrow.duration_s || ""));
    this.degrees.show(arrow && (arrow.degrees || ""));
    const driven = Boolean(arrow && isDriven(arrow));
    this.speed.element.hidden = driven;
    this.duration.element.hidden = this.degrees.element.hidden = !driven;
    this.facing.hidden = !arrow || actionOf(arrow) !== "move";
    this.facing.setAttribute("aria-pressed", Boolean(arrow?.face_path));
    this.start.show(arrow && (arrow.at_s || ""));
    this.bin.disabled = !arrow;
  }

  get warning() {
    const troubled = this.drag?.draft
      ? []
      : this.items.filter((item) => item.broken || item.missed);
    const item = troubled.find(({ selected }) => selected) ?? troubled[0];
    if (item?.broken) return `The dashed arrow ${item.broken}`;
    return item && `The ${actionOf(item.arrow)} of ${titleOf(item.object)}: ${item.missed}`;
  }

  get hint() {
    const item = this.items.find(({ selected }) => selected);
    if (this.arrows.length >= LIMITS.arrows) return `${LIMITS.arrows} arrows is the limit.`;
    if (!this.editor.objects.length) return "Select what can move first.";
    if (this.editor.lit?.fixed && !this.drag)
      return "This object is fixed: it can be hit, but not moved.";
    if (!item) {
      const click = needsHead(this.action) ? "" : ` Click one to ${this.action} it on the spot.`;
      return `Drag from an object to a spot, or onto another object.${click}`;
    }
    if (this.fault(item.arrow)) return "Let go on an object.";
    const { arrow, object } = item;
    const what = `${actionOf(arrow)} ${titleOf(object)}`;
    if (actionOf(arrow) === "turn") return `${what} on the spot.`;
    if (arrow.onto) {
      const free = this.drag ? " Hold Ctrl to aim at the spot instead." : "";
      return `${what} toward ${titleOf(this.objectAt(arrow.onto))}.${free}`;
    }
    if (!arrow.to) return `${what} on the spot.`;
    if (arrow.speed || actionOf(arrow) === "topple") return `${what} this way.`;
    const outside = arrow.to.some((share) => share < 0 || share > 1);
    return `${what} ${outside ? "out of the picture" : "to this spot"}.`;
  }
}
