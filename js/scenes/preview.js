// The picture of a scene that the server draws, or else the reason why there is none.

import { api } from "../../../scripts/api.js";
import { html } from "../editor/dom.js";

const REFUSED = 400;

async function fetched(key, name) {
  const reply = await api.fetchApi(`/vimf/scene_preview?${new URLSearchParams({ [key]: name })}`);
  if (reply.status === REFUSED) return html("p", {}, await reply.text());
  const picture = await createImageBitmap(await reply.blob());
  const canvas = html("canvas", { width: picture.width, height: picture.height });
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
  return canvas;
}

export class Preview {
  element = html("div", { class: "preview" });
  /** The name of the scene that is shown or on its way. */
  #name;

  say(text) {
    this.#name = undefined;
    this.element.replaceChildren(html("p", {}, text));
  }

  /** Shows the scene that has this `name` in the widget `key`. */
  async show(key, name) {
    if (name === this.#name) return;
    this.say("Loading…");
    this.#name = name;
    const content = await fetched(key, name).catch(() => html("p", {}, "There is no preview."));
    if (name === this.#name) this.element.replaceChildren(content);
  }
}
