// Keeps what a run does to the graph out of ComfyUI's undo history.

import { app } from "../../../scripts/app.js";

/**
 * A node grows when it gets a preview. ComfyUI would record that as the user's next edit, which
 * costs an undo and throws away every redo. Call this as a gesture begins: all growth up to then
 * was not the user's, and so becomes part of the present step.
 */
export function absorbGrowth() {
  const step = app.extensionManager.workflow.activeWorkflow?.changeTracker?.activeState;
  for (const stored of step?.nodes ?? []) {
    const size = app.rootGraph.getNodeById(stored.id)?.serialize().size;
    if (size && String(size) !== String(stored.size)) stored.size = [...size];
  }
}
