// What the editor says: what it waits for, its doubts, and a hint or a warning.

import { button } from "./controls.js";
import { html } from "./dom.js";
import { EMPTY } from "./texts.js";

const WAITING = {
  objects: "Looking at the photo…",
  scene: "Lifting it to 3D…",
  draft: "Drawing the draft…",
};

/** A button that is made anew between press and release would lose its click. */
function fill(element, parts) {
  const text = parts.map((part) => part.textContent ?? part).join("");
  if (element.textContent !== text) element.replaceChildren(...parts);
}

export class Messages {
  busy = html("span", { class: "busy" });
  /** This covers the photo. */
  notice = html("div", { class: "notice" });
  doubts = html("div", { class: "doubts" });
  status = html("div", { class: "status", role: "status" });
  /** How far the model's download is, as a sentence. */
  fetching = "";

  constructor(editor) {
    this.editor = editor;
  }

  show() {
    const { live, objects, texts, tab, tabs, damage } = this.editor;
    const doubts = (objects.length && "arrange" in texts && live.views.scene?.doubts) || [];
    const damaged = Object.keys(damage).find((name) => damage[name]);
    this.busy.textContent = (live.waiting && this.fetching) || WAITING[live.waiting] || "";
    tabs.buttons.find(({ value }) => value === "arrange").dataset.doubts = doubts.length || "";
    fill(this.doubts, tab === "arrange" ? doubts.map((doubt) => html("p", {}, doubt)) : []);
    fill(this.notice, damaged ? this.aboutDamage(damaged) : this.aboutLoading());
    const warning = live.views.board && (this.editor.tool.warning || live.error);
    this.status.classList.toggle("warning", Boolean(warning));
    fill(this.status, warning ? [warning] : live.views.board ? this.hint() : []);
  }

  hint() {
    const { tool, texts, tab, draft, offer } = this.editor;
    if (texts[tool.widget] === null) return [`“${tool.widget}” comes from another node.`];
    if (offer) return [`${tool.hint} ${offer.text}`, button(offer.label, null, offer.action)];
    const tells = tab === "move" && !tool.highlighted && draft?.moves;
    return [tells ? `${tool.hint} ${draft.what_happens}` : tool.hint];
  }

  aboutDamage(name) {
    const clear = () => this.editor.commit({ [name]: EMPTY[name] });
    const advice = `${this.editor.damage[name]} Mend the text above, or start again.`;
    return [advice, button(`Clear “${name}”`, null, clear)];
  }

  aboutLoading() {
    const { live, waitingFor, host } = this.editor;
    if (live.views.board || live.waiting) return [];
    const load = waitingFor.loadable ? [button("Show the photo", null, host.load)] : [];
    return [live.error ?? waitingFor.text, ...load];
  }
}
