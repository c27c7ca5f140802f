// Adds, corrects, names and removes objects, by clicks and boxes.

import { LIMITS, stored } from "./arrows.js";
import { objectAt, titleOf } from "./board.js";
import { choice, group, icon, textField } from "./controls.js";
import { circle, classes, svg } from "./dom.js";
import { BADGE, clamp } from "./stage.js";
import { entryOf, selectionOf, withoutObject } from "./texts.js";

const PENS = {
  new: "A click or a box adds an object. On the highlighted one, it splits a thing off",
  add: "A click adds to the highlighted object. Or hold Shift",
  "take away": "A click takes a part away from the highlighted object. Or hold Alt",
};
/** The least side of a box, in pixels. */
const SMALLEST = 8;

const onPhoto = (point) => stored(point.map((share) => clamp(share, 0, 1)));

export class SelectTool {
  widget = "select";
  pen = "new";
  /** The highlighted object's number, or 0. */
  number = 0;
  drag = null;

  constructor(editor) {
    this.editor = editor;
    this.pens = choice(PENS, (pen) => {
      this.pen = pen;
      editor.draw();
    });
    const title = "What the sentence for the video prompt calls it";
    this.name = textField({ name: "name", label: "name", title, maxlength: 200 }, (name) =>
      editor.arrange({ objects: { [this.number]: { name: name || null } } }),
    );
    this.bin = icon("trash", "Remove the object", () => this.remove());
    this.bar = [this.pens.element, group(this.name.element, this.bin)];
  }

  get selections() {
    return this.editor.values.select.map(selectionOf);
  }

  get highlighted() {
    return this.number > 0;
  }

  reset() {
    Object.assign(this, { number: 0, drag: null, pen: "new" });
  }

  commit(number, selection) {
    this.number = number;
    const select = this.editor.values.select.toSpliced(number - 1, 1, entryOf(selection));
    this.editor.commit({ select });
  }

  /** Its settings and its arrows go with it, in the same step. */
  remove() {
    const { number, editor } = this;
    if (!number) return;
    const { select, arrange, arrows } = editor.values;
    const isOn = (point) => point && objectAt(editor.objects, point)?.number === number;
    this.reset();
    editor.commit({
      select: select.toSpliced(number - 1, 1),
      arrange: withoutObject(arrange, number),
      arrows: arrows.filter(({ tail, onto }) => !isOn(tail) && !isOn(onto)),
    });
  }

  press(event, start, object) {
    const held = event.altKey ? "take away" : event.shiftKey ? "add" : this.pen;
    const pen = this.number ? held : "new";
    const clicked = event.target.closest("[data-clicks]")?.dataset.clicks;
    const picked = !this.splits(object, start) && Number(clicked ?? object?.number ?? 0);
    this.drag = { event, start, pen, ...(pen === "new" && { number: picked, object }) };
  }

  /** A click on the highlighted object, away from its marks, is on a thing that it swallowed. */
  splits(object, point) {
    if (!this.number || object?.number !== this.number) return false;
    const marks = [object.anchor, ...this.selections[this.number - 1].on];
    return marks.every((mark) => this.editor.stage.apart(mark, point) > 2 * BADGE);
  }

  move(event, point, object) {
    const { drag, editor } = this;
    if (!drag?.object) {
      if (drag) drag.end = point;
      return undefined;
    }
    // A drag from an object can only mean an arrow.
    editor.use("move").press(drag.event, drag.start, drag.object);
    return editor.tool.move(event, point, object);
  }

  release() {
    const { drag, selections } = this;
    const box = drag?.end && this.box(drag);
    this.drag = null;
    if (!drag || (drag.end && !box)) return;
    const spot = onPhoto(drag.start);
    if (drag.number && !box) {
      this.number = drag.number;
    } else if (!box && drag.start.some((share) => share < 0 || share > 1)) {
      this.reset();
    } else if (drag.pen !== "new") {
      const selection = selections[this.number - 1];
      const key = drag.pen === "add" ? "on" : "off";
      const more = box ? { box } : { [key]: [...selection[key], spot] };
      this.commit(this.number, { ...selection, ...more });
    } else if (selections.length < LIMITS.objects) {
      this.commit(selections.length + 1, { on: box ? [] : [spot], off: [], box });
    }
  }

  box({ start, end }) {
    const [a, b] = [onPhoto(start), onPhoto(end)];
    const wide = (i) => Math.abs(a[i] - b[i]) * this.editor.stage.size[i] >= SMALLEST;
    const corner = (pick) => a.map((share, i) => pick(share, b[i]));
    return wide(0) && wide(1) ? [...corner(Math.min), ...corner(Math.max)] : undefined;
  }

  marks() {
    const { stage, objects } = this.editor;
    const frame = ([x0, y0, x1, y1]) =>
      svg("path", {
        class: "box",
        d: stage.loops([
          [
            [x0, y0],
            [x1, y0],
            [x1, y1],
            [x0, y1],
          ],
        ]),
      });
    const clicks = ({ on, off, box }, index) =>
      (index + 1 === this.number || !objects.some(({ number }) => number === index + 1)) &&
      svg(
        "g",
        { "data-clicks": index + 1 },
        box && frame(box),
        ...[...on, ...off].map((spot, k) =>
          circle(stage.xy(spot), 4.5, { class: classes({ click: 1, off: k >= on.length }) }),
        ),
      );
    const drawn = this.drag?.end && this.box(this.drag);
    return { under: this.selections.map(clicks), over: [drawn && frame(drawn)] };
  }

  showBar() {
    const settings = this.editor.values.arrange.objects?.[this.number];
    this.pens.show(this.number ? this.pen : "new");
    for (const each of [...this.pens.buttons.slice(1), this.bin]) each.disabled = !this.number;
    this.name.show(this.number ? (settings?.name ?? "") : undefined);
  }

  get warning() {
    const { live, objects } = this.editor;
    const lost = this.selections.findIndex(
      (_, i) => !objects.some(({ number }) => number === i + 1),
    );
    if (lost < 0 || !live.current.has("objects")) return "";
    return `Object ${lost + 1} is empty or repeats another. Click its dot, and correct or remove it.`;
  }

  get hint() {
    const object = this.editor.objects.find(({ number }) => number === this.number);
    if (this.selections.length >= LIMITS.objects) return `${LIMITS.objects} objects is the limit.`;
    if (!this.selections.length) return "Click a thing that can move, or drag a box around it.";
    const next = "Click the next thing, or drag an arrow from an object.";
    if (!object) return `${next} Click one to correct it.`;
    return `${titleOf(object)}: Shift-click adds to it, Alt-click takes away, and a click splits a thing off. ${next}`;
  }
}
