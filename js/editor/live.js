// Asks the server what each edit does: first the objects, then the scene, then the draft.

import { api } from "../../../scripts/api.js";

/** The texts on which each view depends, in the order of asking. */
const VIEWS = {
  board: [],
  objects: ["select"],
  scene: ["select", "arrange"],
  draft: ["select", "arrange", "arrows"],
};
/** Fewer than the server keeps drafts. */
const KEPT = 12;
/** Recent answers. They outlast an editor, since an undo makes the node anew. */
const answers = new Map();

export class Live {
  /** The latest answer of each view, and which of those still fit the texts. */
  views = {};
  current = new Set();

  /** `changed` is called at each answer, and `lost` if the server no longer has the session. */
  constructor(changed, lost) {
    Object.assign(this, { changed, lost });
  }

  /** Follows these `texts` as far as the view `last`. Earlier questions are given up. */
  async follow(session, texts, last) {
    const wish = JSON.stringify([session, texts, last]);
    if (wish === this.wish) return;
    this.asking?.abort();
    const { signal } = (this.asking = new AbortController());
    // The photo and its objects stay until the next session answers, so that no drag is lost.
    const { board, objects } = this.views;
    if (session !== this.session) this.views = session ? { board, objects } : {};
    Object.assign(this, { wish, session, current: new Set(), error: null, waiting: null });
    const names = session ? Object.keys(VIEWS) : [];
    for (const name of names.slice(0, names.indexOf(last) + 1)) {
      const question = Object.fromEntries(VIEWS[name].map((key) => [key, texts[key] ?? ""]));
      const key = JSON.stringify([session, name, question]);
      let answer = answers.get(key);
      if (!answer) {
        this.waiting = name;
        answer = await this.ask(name, question, signal);
        if (signal.aborted) return;
        this.waiting = null;
      }
      if (!answer) return this.lost(session);
      if (answer.error) {
        this.error = answer.error;
        break;
      }
      answers.delete(key);
      answers.set(key, (this.views[name] = answer));
      if (answers.size > KEPT) answers.delete(answers.keys().next().value);
      this.current.add(name);
      queueMicrotask(this.changed);
    }
    queueMicrotask(this.changed);
  }

  /** Asks once more, as after a failed download. */
  forget() {
    this.wish = null;
  }

  async ask(name, question, signal) {
    const route = `/vimf/editor/${encodeURIComponent(this.session)}`;
    const body = JSON.stringify({ ...question, client: api.clientId });
    try {
      const reply = await api.fetchApi(`${route}/${name}`, { method: "POST", body, signal });
      if (reply.status === 410) return null;
      if (!reply.ok) return { error: `The preview failed (${reply.status}); see ComfyUI's log.` };
      const answer = await reply.json();
      if (name === "board") answer.photo = api.apiURL(`${route}/photo`);
      if (answer.video) answer.video = api.apiURL(`/view?${new URLSearchParams(answer.video)}`);
      return answer;
    } catch {
      return { error: "ComfyUI does not answer. Check that it runs, then load the photo again." };
    }
  }
}
