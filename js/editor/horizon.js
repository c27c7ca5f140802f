// The horizon of a camera on the stage, and the pitch and roll that a drag of it means.

import { circle, classes, svg } from "./dom.js";
import { clamp } from "./stage.js";

const RADIANS = Math.PI / 180;
/** A horizon outside the photo waits this many pixels inside its edge. */
const INSET = 14;
/** While it waits there, a drag over the photo's height turns the camera by so many degrees. */
const DEGREES_PER_HEIGHT = 90;
/** The grips for the roll lie this share of the photo's width from its middle. */
const GRIP_SHARE = 0.42;

const rounded = (degrees) => Number(degrees.toFixed(1));

export class Horizon {
  /** `camera` has `fov_deg`, `pitch_deg` and `roll_deg`. */
  constructor(stage, camera) {
    Object.assign(this, { stage, camera, middle: stage.xy([0.5, 0.5]) });
    this.focal = stage.size[0] / 2 / Math.tan((camera.fov_deg * RADIANS) / 2);
    this.down = [Math.sin, Math.cos].map((part) => part(camera.roll_deg * RADIANS));
    const below = -this.focal * Math.tan(camera.pitch_deg * RADIANS);
    const room = stage.size[1] / 2 - INSET;
    this.below = clamp(below, -room, room);
    this.outside = this.below !== below;
  }

  /** The stage's point that lies so many pixels to the right along the horizon. */
  at(right) {
    const { middle, down, below } = this;
    return [
      middle[0] + below * down[0] + right * down[1],
      middle[1] + below * down[1] - right * down[0],
    ];
  }

  /** The camera after a drag of the line between two points of the photo. */
  shifted(from, to) {
    const [a, b] = [from, to].map(this.stage.xy);
    const moved = (b[0] - a[0]) * this.down[0] + (b[1] - a[1]) * this.down[1];
    const pitch = this.outside
      ? this.camera.pitch_deg - (DEGREES_PER_HEIGHT * moved) / this.stage.size[1]
      : -Math.atan((this.below + moved) / this.focal) / RADIANS;
    return this.with({ pitch_deg: clamp(pitch, -89, 90) });
  }

  /** The camera after a grip is dragged to a point of the photo. */
  tilted(to) {
    const [[x0, y0], [x1, y1]] = [this.at(0), this.stage.xy(to)];
    return this.with({ roll_deg: Math.atan((y0 - y1) / (x1 - x0 || 1)) / RADIANS });
  }

  /** The lens is kept too, since another guess of it would move the horizon again. */
  with(change) {
    const camera = Object.entries({ ...this.camera, ...change });
    return Object.fromEntries(camera.map(([key, degrees]) => [key, rounded(degrees)]));
  }

  mark() {
    const { stage, camera, outside } = this;
    const d = `M${this.at(-stage.room[0])}L${this.at(stage.room[0])}`;
    const [x, y] = this.at(-0.25 * stage.size[0]);
    const where = outside ? ` is ${camera.pitch_deg > 0 ? "above" : "below"} the photo` : "";
    const grip = (side) =>
      circle(this.at(side * GRIP_SHARE * stage.size[0]), 5, { class: "grip", "data-handle": "roll" });
    return svg(
      "g",
      { class: classes({ horizon: 1, outside }), "data-handle": "horizon" },
      ...["reach", "edge", "line"].map((name) => svg("path", { class: name, d })),
      ...[-1, 1].map(grip),
      stage.label(`horizon${where} · ${Math.round(camera.pitch_deg)}°`, [x, y + 13]),
    );
  }
}
