// The buttons and fields from which the bars above the photo are made.

import { html } from "./dom.js";

export const group = (...children) => html("div", { class: "group" }, ...children);

export const button = (content, title, click) => html("button", { title, click }, content);

export function icon(name, title, click) {
  const made = button(html("i", { class: `pi pi-${name}` }), title, click);
  made.setAttribute("aria-label", title);
  return made;
}

/** Buttons of which one is pressed. `titles` has a tooltip for each value, and `words` its
 * text where that is not the value. */
export function choice(titles, choose, words = {}) {
  const buttons = Object.entries(titles).map(([value, title]) =>
    Object.assign(
      button(words[value] ?? value, title, () => choose(value)),
      { value, ariaLabel: words[value] ?? value },
    ),
  );
  const show = (value) => buttons.forEach((b) => b.setAttribute("aria-pressed", b.value === value));
  return { element: html("div", { class: "group choice" }, ...buttons), buttons, show };
}

function labelled(control, before, after) {
  return {
    element: html("label", {}, before, control, after),
    control,
    /** Undefined disables it. What is being typed stays. */
    show(value) {
      control.disabled = value === undefined;
      if (control === document.activeElement && control.matches("input")) return;
      control.value = value ?? "";
      control.setCustomValidity("");
    },
  };
}

export function textField({ label, unit, ...attributes }, set) {
  const change = ({ target }) => set(target.value.trim(), target);
  return labelled(html("input", { ...attributes, change }), label, unit);
}

/** Takes a decimal comma as well as a point, which a browser's own number field does not. */
export function numberField({ most, ...attributes }, set) {
  return textField({ ...attributes, class: "number", inputmode: "decimal" }, (text, input) => {
    const number = /^\d*[.,]?\d*$/.test(text) ? Number(text.replace(",", ".")) : NaN;
    input.setCustomValidity(number <= most ? "" : `Type a number from 0 to ${most}, such as 0.5.`);
    if (input.reportValidity()) set(number || undefined);
  });
}

/** Its `show` takes the options as pairs of value and text. */
export function menu({ label, ...attributes }, set) {
  const change = ({ target }) => set(target.value);
  const field = labelled(html("select", { ...attributes, change }), label);
  let listed;
  function show(value, options) {
    const known = value === undefined || options.some(([each]) => each === value);
    const all = known ? options : [...options, [value, value]];
    if (String(all) !== listed) {
      field.control.replaceChildren(...all.map(([value, text]) => html("option", { value }, text)));
    }
    listed = String(all);
    field.show(value);
  }
  return { ...field, show };
}
