// Draws arrows, and the paths along which the objects go.

import { actionOf, caption, headOf, viaOf } from "./arrows.js";
import { tint } from "./board.js";
import { circle, classes, svg } from "./dom.js";
import { BADGE, between, clamp, distance } from "./stage.js";

const along = (a, b, length) => between(a, b, length / (distance(a, b) || 1));

export function pathMarks(stage, { paths, stale }) {
  const mark = ({ object, points }) =>
    svg(
      "g",
      { class: "path", style: tint(stage.objects.find(({ number }) => number === object)) },
      svg("path", { class: "edge", d: stage.line(points) }),
      svg("path", { d: stage.line(points) }),
      circle(stage.xy(points.at(-1)), 4),
    );
  return svg("g", { class: classes({ paths: 1, stale }) }, ...paths.map(mark));
}

/** `start` is where the object is when its push begins. */
export function arrowMark(stage, { arrow, start, object, selected, broken, missed }, index) {
  const tail = stage.held(stage.xy(start));
  const head = headOf(arrow) && inReach(stage, tail, stage.xy(headOf(arrow)));
  const atBadge = object && start === arrow.tail;
  const via = viaOf(arrow).map((point) => stage.held(stage.xy(point)));
  const shape = head ? shaft(arrow, tail, head, atBadge, via) : ring(tail);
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
    stage.label((missed || broken ? "⚠ " : "") + caption(arrow), shape.captionAt),
  );
}

/** `xy`, drawn back toward `from` until it is on the stage. */
function inReach(stage, from, xy) {
  const shares = xy.map((value, i) => {
    const held = clamp(value, 4, stage.room[i] - 4);
    return held === value ? 1 : (held - from[i]) / (value - from[i]);
  });
  return between(from, xy, Math.min(...shares));
}

/** An action on the spot. */
function ring([x, y]) {
  const r = BADGE + 8;
  return {
    d: `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`,
    grips: { tail: [x - r, y], head: [x + r, y] },
    captionAt: [x, y - r - 12],
  };
}

/** Straight, arched for a throw, or through `via`. It stops short of the badges at its ends. */
function shaft(arrow, tail, head, atBadge, via) {
  const length = [tail, ...via].reduce((sum, xy, k) => sum + distance(xy, via[k] ?? head), 0);
  const arch = actionOf(arrow) === "throw" ? 0.4 * Math.abs(head[0] - tail[0]) : 0;
  const middle = between(tail, head, 0.5);
  const bend = via.at(-1) ?? [middle[0], Math.max(middle[1] - arch, 0)];
  const gap = Math.min(BADGE + 2, length / 4);
  const start = along(tail, via[0] ?? bend, atBadge ? gap + 4 : 0);
  const end = along(head, bend, arrow.onto ? gap : 0);
  const neck = along(end, bend, Math.min(15, length / 3));
  const [dx, dy] = [0.5 * (end[1] - neck[1]), 0.5 * (neck[0] - end[0])];
  const top = via[via.length >> 1] ?? between(middle, bend, 0.5);
  const steep = Math.abs(head[1] - tail[1]) > 1.5 * Math.abs(head[0] - tail[0]);
  const aside = [top[0] + 12 + 3.2 * caption(arrow).length, top[1]];
  return {
    d: via.length ? `M${[start, ...via, neck].join("L")}` : `M${start}Q${bend} ${neck}`,
    tip: `M${end}L${neck[0] + dx},${neck[1] + dy}L${neck[0] - dx},${neck[1] - dy}Z`,
    grips: { tail: start },
    captionAt: steep ? aside : [top[0], top[1] - 20],
  };
}
