// Plays the draft over the photo, with a bar to scrub it.

import { icon } from "./controls.js";
import { html } from "./dom.js";

const STEPS = 240;

export class Player {
  video = html("video", { class: "draft", loop: "", playsinline: "" });

  constructor() {
    const { video } = this;
    video.muted = true;
    this.toggle = icon("play", "Play or pause the draft", () =>
      video.paused ? this.play() : video.pause(),
    );
    this.slider = html("input", {
      ...{ type: "range", name: "time", "aria-label": "Time", min: 0, max: STEPS, value: 0 },
      input: ({ target }) => this.seek(target.value / STEPS),
    });
    this.clock = html("span", { class: "clock" });
    this.element = html("div", { class: "player" }, this.toggle, this.slider, this.clock);
    for (const event of ["play", "pause", "timeupdate", "emptied"]) {
      video.addEventListener(event, () => this.update());
    }
    this.update();
  }

  /** A new draft plays at once if `eager`. Without one, the photo shows. */
  show(source, eager) {
    if (source === this.source) return;
    this.source = source;
    if (source) this.video.src = source;
    else this.video.removeAttribute("src");
    this.video.onloadedmetadata = null;
    this.video.load();
    if (source && eager) this.play();
  }

  play() {
    // A newer draft interrupts the start of this one.
    this.video.play().catch(() => {});
  }

  seek(share) {
    this.video.pause();
    const jump = () => (this.video.currentTime = Math.min(share, 0.999) * this.video.duration);
    if (this.video.duration) jump();
    else this.video.onloadedmetadata = jump;
  }

  update() {
    const { currentTime, duration, paused } = this.video;
    this.video.hidden = !this.source || (paused && !currentTime);
    this.toggle.disabled = this.slider.disabled = !this.source;
    this.toggle.firstChild.className = `pi pi-${paused ? "play" : "pause"}`;
    if (!this.slider.matches(":active")) this.slider.value = STEPS * (currentTime / duration || 0);
    this.clock.textContent = `${currentTime.toFixed(1)} s`;
  }
}
