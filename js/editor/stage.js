// Draws the photo, its objects, the arrows and the predicted paths, fitted to the room it has.
// Points are shares of the photo; `xy` are the stage's own pixels, whatever the canvas's zoom.

import { actionOf, caption, headOf } from "./arrows.js";
import { objectAt } from "./board.js";
import { classes, svg } from "./dom.js";

const BADGE = 10;
/** Around the photo, where the head of an arrow that leaves it stays in reach. */
const MARGIN = 12;

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const between = (a, b, share) => a.map((value, i) => value + share * (b[i] - value));
const along = (a, b, length) => between(a, b, length / (distance(a, b) || 1));
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const circle = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
const tint = (object) => (object ? `--tint: rgb(${object.colour.map(Number)})` : null);

export class Stage {
  photo = svg("image", { class: "photo", preserveAspectRatio: "none" });
  outlines = svg("g");
  marks = svg("g");
  element = svg("svg", {}, this.photo, this.outlines, this.marks);

  /** Lays the board out in a `room` of [width, height]. */
  fit(board, room) {
    if (board === this.board && String(room) === String(this.room)) return;
    Object.assign(this, { board, room });
    this.element.style.display = board ? "" : "none";
    if (!board) return;
    const zoom = Math.min(...room.map((side, i) => Math.max(side - 2 * MARGIN, 1) / board.size[i]));
    this.size = board.size.map((side) => side * zoom);
    this.corner = room.map((side, i) => (side - this.size[i]) / 2);
    const [x, y, width, height] = [...this.corner, ...this.size];
    for (const [name, value] of Object.entries({ x, y, width, height, href: board.photo })) {
      if (this.photo.getAttribute(name) !== String(value)) this.photo.setAttribute(name, value);
    }
    const outline = (object) => object.outline.map((loop) => `${this.line(loop)}Z`).join("");
    this.outlines.replaceChildren(
      ...board.objects.map((object) => svg("path", { d: outline(object), style: tint(object) })),
    );
  }

  xy = (point) => point.map((share, i) => this.corner[i] + share * this.size[i]);
  line = (points) => `M${points.map(this.xy).join("L")}`;
  apart = (a, b) => distance(this.xy(a), this.xy(b));

  pointOf({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return shares.map((share, i) => (share * this.room[i] - this.corner[i]) / this.size[i]);
  }

  /** The object that a pointer means: a badge counts, so that tiny things can be picked. */
  pick(point) {
    const badged = this.board.objects.findLast(({ anchor }) => this.apart(anchor, point) <= BADGE);
    return badged ?? objectAt(this.board, point);
  }

  /** `items` are `{arrow, object, selected, broken, missed}`; `lit` is an object to highlight. */
  draw(items, { paths, stale }, lit) {
    if (!this.board) return;
    const { objects } = this.board;
    objects.forEach((object, i) => {
      this.outlines.children[i].setAttribute("class", classes({ shape: 1, lit: object === lit }));
    });
    const arrows = items.map((item, index) => this.arrow(item, index));
    this.marks.replaceChildren(
      svg("g", { class: classes({ paths: 1, stale }) }, ...paths.map((path) => this.path(path))),
      ...arrows.filter((_, index) => !items[index].selected),
      ...objects.map((object) => this.badge(object, object === lit)),
      ...arrows.filter((_, index) => items[index].selected),
    );
  }

  path({ object, points }) {
    const d = this.line(points);
    return svg(
      "g",
      { class: "path", style: tint(this.board.objects.find(({ number }) => number === object)) },
      svg("path", { class: "edge", d }),
      svg("path", { d }),
      circle(this.xy(points.at(-1)), 4),
    );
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

  label(text, [x, y]) {
    const short = text.length > 40 ? `${text.slice(0, 39)}…` : text;
    const half = 3.2 * short.length;
    const place = { x: clamp(x, half, this.room[0] - half), y: clamp(y, 9, this.room[1] - 9) };
    return svg("text", { class: "label", ...place }, short);
  }

  /** `xy`, drawn back toward `from` until it is on the stage. */
  inReach(from, xy) {
    const shares = xy.map((value, i) => {
      const held = clamp(value, 4, this.room[i] - 4);
      return held === value ? 1 : (held - from[i]) / (value - from[i]);
    });
    return between(from, xy, Math.min(...shares));
  }

  arrow({ arrow, object, selected, broken, missed }, index) {
    const tail = this.xy(arrow.tail).map((value, i) => clamp(value, 5, this.room[i] - 5));
    const head = headOf(arrow) && this.inReach(tail, this.xy(headOf(arrow)));
    const shape = head ? this.shaft(arrow, tail, head, object) : this.ring(tail);
    const grips = selected || broken ? shape.grips : {};
    return svg(
      "g",
      {
        class: classes({ arrow: 1, selected, broken, missed }),
        style: broken ? null : tint(object),
        "data-arrow": index,
      },
      ...["reach", "edge", "line"].map((name) => svg("path", { class: name, d: shape.d })),
      shape.tip && svg("path", { class: "tip", d: shape.tip, "data-end": "head" }),
      ...Object.entries(grips).map(([end, xy]) => circle(xy, 5, { class: "grip", "data-end": end })),
      this.label((missed || broken ? "⚠ " : "") + caption(arrow), shape.captionAt),
    );
  }

  /** An action on the spot. */
  ring([x, y]) {
    const r = BADGE + 8;
    return {
      d: `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
      grips: { tail: [x - r, y], head: [x + r, y] },
      captionAt: [x, y - r - 12],
    };
  }

  /** Straight, or arched for a throw. It stops short of the badges at its ends. */
  shaft(arrow, tail, head, object) {
    const length = distance(tail, head);
    const arch = actionOf(arrow) === "throw" ? 0.4 * Math.abs(head[0] - tail[0]) : 0;
    const middle = between(tail, head, 0.5);
    const bend = [middle[0], Math.max(middle[1] - arch, 0)];
    const gap = Math.min(BADGE + 2, length / 4);
    const start = along(tail, bend, object ? gap + 4 : 0);
    const end = along(head, bend, arrow.onto ? gap : 0);
    const neck = along(end, bend, Math.min(15, length / 3));
    const [dx, dy] = [0.5 * (end[1] - neck[1]), 0.5 * (neck[0] - end[0])];
    const top = between(middle, bend, 0.5);
    const steep = Math.abs(head[1] - tail[1]) > 1.5 * Math.abs(head[0] - tail[0]);
    const aside = [top[0] + 12 + 3.2 * caption(arrow).length, top[1]];
    return {
      d: `M${start}Q${bend} ${neck}`,
      tip: `M${end}L${neck[0] + dx},${neck[1] + dy}L${neck[0] - dx},${neck[1] - dy}Z`,
      grips: { tail: start },
      captionAt: steep ? aside : [top[0], top[1] - 20],
    };
  }
}
