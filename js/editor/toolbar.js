// The buttons and fields above the photo.

import { ACTIONS, LIMITS } from "./arrows.js";
import { html } from "./dom.js";

function icon(name, title, click) {
  // ComfyUI records a step on any mouseup. If it has resized a node since the last undo, that
  // step would come between these buttons and the edit that they are meant for.
  const mouseup = (event) => event.stopPropagation();
  const picture = html("i", { class: `pi pi-${name}` });
  return html("button", { title, "aria-label": title, click, mouseup }, picture);
}

export class Toolbar {
  /** `on` has `action(name)`, `set(key, number)`, `typed()`, `remove`, `undo`, `redo`, `load`. */
  constructor(on) {
    this.actions = Object.entries(ACTIONS).map(([value, title]) =>
      html("button", { value, title, click: () => on.action(value) }, value),
    );
    const field = (name, placeholder, title) =>
      html("input", {
        ...{ name, placeholder, title, type: "number", min: 0, max: LIMITS[name], step: "any" },
        change: ({ target }) => {
          if (target.reportValidity()) on.set(name, Number(target.value) || undefined);
        },
        keydown: ({ key, target }) => key === "Enter" && target.checkValidity() && on.typed(),
      });
    this.fields = [
      field("speed", "auto", "Left empty, a speed is found that does it"),
      field("at_s", "0", "When it happens, in simulated seconds"),
    ];
    this.bin = icon("trash", "Delete the arrow", on.remove);
    const group = (...children) => html("div", { class: "group" }, ...children);
    this.element = html(
      "div",
      { class: "toolbar" },
      html("div", { class: "group actions" }, ...this.actions),
      group(
        html("label", {}, "speed", this.fields[0], "m/s"),
        html("label", {}, "start", this.fields[1], "s"),
      ),
      group(
        this.bin,
        icon("undo", "Undo", on.undo),
        icon("refresh", "Redo", on.redo),
        icon("image", "Load the photo again, without running what follows", on.load),
      ),
    );
  }

  /** `arrow` is the selected one, if any. */
  show(action, arrow) {
    for (const button of this.actions) button.setAttribute("aria-pressed", button.value === action);
    this.bin.disabled = !arrow;
    for (const field of this.fields) {
      field.disabled = !arrow;
      if (field !== document.activeElement) field.value = arrow?.[field.name] || "";
    }
  }
}
