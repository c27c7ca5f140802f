// Shows how the photo was understood, and corrects it: the horizon, the surface, the floor under
// a flying thing, and what each object is.

import { stored } from "./arrows.js";
import { tint, titleOf } from "./board.js";
import { button, group } from "./controls.js";
import { circle, classes, svg } from "./dom.js";
import { Horizon } from "./horizon.js";
import { JOINTS, jointMarks, movedJoint } from "./joints.js";
import { ObjectBar } from "./object_bar.js";
import { between } from "./stage.js";

const WHOLE_PHOTO = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
];
const MOST_CORNERS = 64;
/** The least side of a new surface, in pixels. */
const SMALLEST = 16;

export class ArrangeTool {
  widget = "arrange";
  /** The highlighted object's number, or 0; and the highlighted corner of the surface, or -1. */
  number = 0;
  corner = -1;
  /** While a button is held: `changes(point)` for `arrange`, and the latest of those as `draft`. */
  drag = null;

  constructor(editor) {
    this.editor = editor;
    this.objectBar = new ObjectBar(editor);
    const resets = (text, title, changes) => button(text, title, () => editor.arrange(changes));
    const camera = { fov_deg: null, pitch_deg: null, roll_deg: null };
    const unset = { at: null, outline: null, endless: null };
    this.none = button("No floor", "Each thing stays until it is pushed or hit", () =>
      editor.arrange({ ground: { ...unset, none: !this.ground.none || null } }),
    );
    this.resets = [
      resets("Reset horizon", "Read it from the photo", { camera, ground: { ignore_depth: null } }),
      resets("Clear surface", "The ground has no edge", { ground: { outline: null } }),
      resets("Clear floor spot", "Read it from the photo", { ground: { at: null } }),
    ];
    this.groundBar = group(this.none, ...this.resets);
    this.bar = [this.groundBar, this.objectBar.element];
  }

  get ground() {
    return this.drag?.draft?.ground?.outline || this.drag?.draft?.ground?.at
      ? { ...this.editor.values.arrange.ground, ...this.drag.draft.ground }
      : (this.editor.values.arrange.ground ?? {});
  }

  settingsOf({ number }) {
    return {
      ...this.editor.values.arrange.objects?.[number],
      ...this.drag?.draft?.objects?.[number],
    };
  }

  get highlighted() {
    return this.number > 0 || this.corner >= 0;
  }

  /** What the user has set outranks the latest scene, which may still be on its way. */
  get camera() {
    const { live, values } = this.editor;
    const { fov_deg, pitch_deg, roll_deg } = {
      ...{ fov_deg: 50, pitch_deg: 0, roll_deg: 0 },
      ...live.views.scene?.camera,
      ...(!live.current.has("scene") && values.arrange.camera),
      ...this.drag?.draft?.camera,
    };
    return { fov_deg, pitch_deg, roll_deg };
  }

  reset() {
    Object.assign(this, { number: 0, corner: -1, drag: null });
  }

  remove() {
    const outline = this.corner >= 0 && this.ground.outline.toSpliced(this.corner, 1);
    this.corner = -1;
    if (outline) this.editor.arrange({ ground: { outline: outline.length > 2 ? outline : null } });
  }

  press({ target }, start, object) {
    const { handle: part, index, number } = target.closest("[data-handle]")?.dataset ?? {};
    this.number = Number(number) || (!part && object?.number) || 0;
    this.corner = part === "corner" || part === "side" ? Number(index) : -1;
    const own = this.editor.values.arrange.objects?.[number];
    const changes = number
      ? (point) => ({ objects: { [number]: movedJoint(own, Number(index), point) } })
      : this.gesture(part, start, object);
    this.drag = { changes, part };
  }

  /** Returns what a drag from here changes in `arrange`, as a function of where it has got to. */
  gesture(part, start, object) {
    const { stage, live } = this.editor;
    const horizon = new Horizon(stage, this.camera);
    const ground = (changes) => ({ ground: { none: null, ...changes } });
    const turned = (camera) => ({
      camera,
      ground: { ignore_depth: live.views.board.has_depth || null },
    });
    const { outline } = this.ground;
    if (part === "horizon") return (point) => turned(horizon.shifted(start, point));
    if (part === "roll") return (point) => turned(horizon.tilted(point));
    if (part === "floor") return (point) => ground({ at: stored(point) });
    if (part) {
      const replaced = Number(part === "corner");
      return (point) =>
        ground({ outline: outline.toSpliced(this.corner, replaced, stored(point)) });
    }
    if (object) {
      const flying = { [object.number]: { airborne: true, stands_on: null, fixed: null } };
      return (point) => ({ ...ground({ at: stored(point) }), objects: flying });
    }
    return ([x, y]) => {
      const corners = [start, [x, start[1]], [x, y], [start[0], y]];
      const large = [1, 3].every((k) => stage.apart(start, corners[k]) >= SMALLEST);
      return large && ground({ outline: corners.map(stored), endless: null });
    };
  }

  move(event, point) {
    if (!this.drag) return;
    this.drag.draft = this.drag.changes(point);
    if (this.drag.draft) this.editor.tryOut(this.drag.draft);
  }

  release() {
    const { draft, part } = this.drag ?? {};
    this.drag = null;
    if (draft) this.editor.arrange(draft);
    else if (part === "side") this.corner = -1;
  }

  marks() {
    const { stage, live, objects } = this.editor;
    const scene = live.views.scene ?? { grid: [], edges: [], bodies: [] };
    const lines = (name, all) => svg("path", { class: name, d: all.map(stage.line).join("") });
    const body = ({ number, outline, stands_on, plumb_line }) =>
      svg(
        "g",
        { style: tint(objects.find((each) => each.number === number)) },
        svg("path", { class: "body", d: stage.loops(outline) }),
        stands_on === null && lines("plumb", plumb_line),
      );
    const aroundObjects = [WHOLE_PHOTO, ...objects.flatMap(({ outline }) => outline)];
    const understood = svg(
      "g",
      { class: classes({ understood: 1, stale: !live.current.has("scene") }) },
      svg(
        "g",
        { style: `clip-path: path(evenodd, "${stage.loops(aroundObjects)}") view-box` },
        ...["grid edge", "grid"].map((name) => lines(name, scene.grid)),
        lines("slabs", scene.edges),
      ),
      ...scene.bodies.map(body),
    );
    const { at, outline } = this.ground;
    return {
      under: [understood, new Horizon(stage, this.camera).mark()],
      over: [
        outline && this.surface(outline),
        at && this.floorSpot(stage.held(stage.xy(at))),
        ...objects.map((object) => jointMarks(stage, object, this.settingsOf(object))),
      ],
    };
  }

  surface(outline) {
    const { stage } = this.editor;
    const grip = (part, point, index, radius) =>
      circle(stage.held(stage.xy(point)), radius, {
        class: classes({ grip: 1, chosen: part === "corner" && index === this.corner }),
        "data-handle": part,
        "data-index": index,
      });
    const sides = outline.length < MOST_CORNERS ? outline : [];
    return svg(
      "g",
      { class: "surface" },
      svg("path", { d: stage.loops([outline]) }),
      ...sides.map((point, k) => grip("side", between(point, outline.at(k - 1), 0.5), k, 3.5)),
      ...outline.map((point, k) => grip("corner", point, k, 6)),
    );
  }

  floorSpot([cx, cy]) {
    const spot = svg("ellipse", { class: "grip", cx, cy, rx: 11, ry: 5 });
    return svg(
      "g",
      { "data-handle": "floor" },
      spot,
      this.editor.stage.label("floor", [cx, cy + 16]),
    );
  }

  showBar() {
    const { camera, ground = {} } = this.editor.values.arrange;
    this.groundBar.hidden = Boolean(this.number);
    this.objectBar.element.hidden = !this.number;
    if (this.number) this.objectBar.show(this.number);
    this.none.setAttribute("aria-pressed", Boolean(ground.none));
    [camera, ground.outline, ground.at].forEach((set, k) => (this.resets[k].disabled = !set));
  }

  get hint() {
    const object = this.editor.objects.find(({ number }) => number === this.number);
    if (!this.editor.objects.length) return "Select what can move first.";
    if (object && JOINTS.some((joint) => this.settingsOf(object)[joint]))
      return `${titleOf(object)}: drag the dots to where it is tied. They may lie outside the photo.`;
    if (object)
      return `${titleOf(object)}: if it is in the air, drag from it to the floor below it.`;
    if (this.corner >= 0)
      return "Drag the corner, or press Delete. A small dot becomes a new corner.";
    return (
      "Drag the horizon until the grid lies on the ground. Drag across a table to outline it. " +
      "Click an object to say what it is."
    );
  }
}
