// Shows the photo and its objects, fitted to the room it has, and a tool's marks over them.
// Points are shares of the photo; `xy` are the stage's own pixels, whatever the canvas's zoom.

import { objectAt, tint } from "./board.js";
import { circle, classes, html, svg } from "./dom.js";

export const BADGE = 10;
/** Around the photo, where what leaves it stays in reach. */
const MARGIN = 12;
const LETTER = 6.4;
const LINE = 15;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const between = (a, b, share) => a.map((value, i) => value + share * (b[i] - value));
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

export class Stage {
  photo = html("img", { class: "photo", alt: "", draggable: "false" });
  outlines = svg("g");
  marks = svg("g");
  element = svg("svg", {}, this.outlines, this.marks);
  objects = [];

  /** `video` lies between the photo and the marks. */
  constructor(video) {
    this.video = video;
    this.layers = [this.photo, video, this.element];
  }

  /** Lays a board and its objects out in a `room` of [width, height]. */
  fit(board, objects, room) {
    const outlines = objects.map(({ outline }) => outline);
    const same = (outline, i) => outline === this.objects[i].outline;
    const kept = objects.length === this.objects.length && outlines.every(same);
    this.objects = objects;
    if (kept && board === this.board && String(room) === String(this.room)) return;
    Object.assign(this, { board, room });
    this.element.style.display = this.photo.style.display = board ? "" : "none";
    if (!board) return;
    const zoom = Math.min(...room.map((side, i) => Math.max(side - 2 * MARGIN, 1) / board.size[i]));
    this.size = board.size.map((side) => side * zoom);
    this.corner = room.map((side, i) => (side - this.size[i]) / 2);
    const [left, top, width, height] = [...this.corner, ...this.size].map((value) => `${value}px`);
    for (const { style } of [this.photo, this.video])
      Object.assign(style, { left, top, width, height });
    if (this.photo.getAttribute("src") !== board.photo) this.photo.src = board.photo;
    this.outlines.replaceChildren(
      ...objects.map((each) => svg("path", { d: this.loops(each.outline), style: tint(each) })),
    );
  }

  xy = (point) => point.map((share, i) => this.corner[i] + share * this.size[i]);
  line = (points) => `M${points.map(this.xy).join("L")}`;
  loops = (outline) => outline.map((loop) => `${this.line(loop)}Z`).join("");
  apart = (a, b) => distance(this.xy(a), this.xy(b));
  /** `xy`, moved in until it is on the stage. */
  held = (xy) => xy.map((value, i) => clamp(value, 5, this.room[i] - 5));

  pointOf({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return shares.map((share, i) => (share * this.room[i] - this.corner[i]) / this.size[i]);
  }

  /** The object that a pointer means: a badge counts, so that tiny things can be picked. */
  pick(point) {
    const badged = this.objects.findLast(({ anchor }) => this.apart(anchor, point) <= BADGE);
    return badged ?? objectAt(this.objects, point);
  }

  /** `marks()` gives what lies `under` and `over` the badges. `lit` are numbers to highlight. */
  draw(marks, lit) {
    if (!this.board) return;
    const isLit = (object) => lit.includes(object.number);
    this.objects.forEach((object, i) => {
      this.outlines.children[i].setAttribute("class", classes({ shape: 1, lit: isLit(object) }));
    });
    this.captions = [];
    const { under = [], over = [] } = marks();
    const badges = this.objects.map((object) => this.badge(object, isLit(object)));
    this.marks.replaceChildren(...[...under, ...badges, ...over].filter(Boolean));
  }

  badge(object, lit) {
    const [x, y] = this.xy(object.anchor);
    return svg(
      "g",
      { class: classes({ badge: 1, pinned: object.fixed }), style: tint(object) },
      circle([x, y], BADGE, { "data-object": object.number }),
      svg("text", { x, y }, String(object.number)),
      lit && object.name && this.label(object.name, [x, y + 2.2 * BADGE]),
    );
  }

  /** A caption at `xy`, or on the nearest line above or below it that is still free. */
  label(text, xy) {
    const short = text.length > 40 ? `${text.slice(0, 39)}…` : text;
    const half = (LETTER * short.length) / 2;
    const x = clamp(xy[0], half, this.room[0] - half);
    const clear = (y) => (other) =>
      Math.abs(other.x - x) > half + other.half || Math.abs(other.y - y) >= LINE;
    const lines = [0, -1, 1, -2, 2, -3, 3, -4, 4].map((step) =>
      clamp(xy[1] + step * (LINE + 1), 9, this.room[1] - 9),
    );
    const y = lines.find((each) => this.captions.every(clear(each))) ?? lines[0];
    this.captions.push({ x, y, half });
    return svg("text", { class: "label", x, y }, short);
  }
}
