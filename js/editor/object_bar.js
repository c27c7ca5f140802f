// The fields that say what one object is.

import { titleOf } from "./board.js";
import { button, group, menu, numberField, textField } from "./controls.js";
import { JOINTS, firstJoint } from "./joints.js";

const LARGEST_M = 1000;
const SUPPORTS = [
  ["ground", "the ground"],
  ["airborne", "nothing: it falls"],
  ["held", "nothing: it is held"],
  ["fixed", "it never moves"],
  ["hangs_from", "nothing: it hangs by a string"],
  ["hinge", "it turns on a hinge"],
  ["loose", "it lies loose in a bowl"],
];
const FLAGS = ["airborne", "held", "fixed", "loose"];

const words = (names) => names.map((name) => [name, name.replaceAll("_", " ")]);

export class ObjectBar {
  constructor(editor) {
    const set = (changes) => editor.arrange({ objects: { [this.number]: changes } });
    const word = (name) => (value) => set({ [name]: value || null });
    this.editor = editor;
    this.name = textField({ name: "name", placeholder: "name", maxlength: 200 }, word("name"));
    this.shape = menu({ name: "shape", label: "shape" }, word("shape"));
    this.material = menu({ name: "material", label: "material" }, word("material"));
    const title = "Its longest side. That sets the size of the whole scene";
    const size = { name: "size_m", label: "size", unit: "m", title, most: LARGEST_M };
    this.size = numberField(size, (metres) => this.resize(metres));
    this.support = menu({ name: "stands_on", label: "stands on" }, (value) => {
      const flags = Object.fromEntries(FLAGS.map((flag) => [flag, flag === value || null]));
      const object = editor.objects.find(({ number }) => number === this.number);
      const under = [...FLAGS, ...JOINTS].includes(value) ? null : Number(value) || value || null;
      set({ ...flags, ...firstJoint(object, value), stands_on: under });
    });
    const fields = [this.name, this.shape, this.material, this.size, this.support];
    this.breaks = button("Breaks", "A hit that is hard for its material shatters it", () =>
      set({ breaks: !editor.values.arrange.objects?.[this.number]?.breaks || null }),
    );
    this.element = group(...fields.map(({ element }) => element), this.breaks);
  }

  /** A scene has one scale, so the other sizes give way. */
  resize(size_m = null) {
    const others = Object.keys(this.editor.values.arrange.objects ?? {});
    const objects = Object.fromEntries(others.map((number) => [number, { size_m: null }]));
    this.editor.arrange({ size_m: null, objects: { ...objects, [this.number]: { size_m } } });
  }

  show(number) {
    const { values, live, objects } = this.editor;
    const { shapes, materials } = live.views.board;
    this.number = number;
    const own = values.arrange.objects?.[number] ?? {};
    const body = live.views.scene?.bodies.find((each) => each.number === number);
    const auto = (found) => ["", body ? `auto (${found})` : "auto"];
    const under = body?.stands_on ? `object ${body.stands_on}` : "ground";
    const others = objects.filter((each) => each.number !== number);
    this.name.show(own.name ?? "");
    this.shape.show(own.shape ?? "", [auto(body?.shape), ...words(shapes)]);
    this.material.show(own.material ?? "", [["", "auto"], ...words(materials)]);
    this.breaks.setAttribute("aria-pressed", Boolean(own.breaks));
    this.size.show(own.size_m ?? "");
    this.size.control.placeholder = body?.size_m.toPrecision(2) ?? "auto";
    this.support.show(
      [...JOINTS, ...FLAGS].find((flag) => own[flag]) ?? String(own.stands_on ?? ""),
      [
        auto(body?.stands_on === null ? "nothing" : under),
        ...SUPPORTS.toSpliced(1, 0, ...others.map((each) => [String(each.number), titleOf(each)])),
      ],
    );
  }
}
