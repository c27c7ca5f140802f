// The latest notes of each node, by workflow. They are kept in the page and not in the workflow,
// so a run adds no step to the undo history and nothing to a saved file.

import { api } from "../../../scripts/api.js";
import { queued } from "../editor/runs.js";
import { settingsOf } from "../editor/upstream.js";

/**
 * By workflow id, and then by node id. Each entry has the node's `type`, its `notes`, the id of
 * the `source` node that made them, and the `settings` that this ran with. It is `superseded` once
 * a job must run the node again.
 */
const workflows = new Map();
/** The note that lasts only while its node runs, with its `workflow` and `id`. */
let passing;
let latest = {};

/** The entries of a workflow, as pairs of a node's id and its entry. */
export function notesIn(workflow) {
  const lasting = [...(workflows.get(workflow) ?? [])];
  return passing && passing.workflow === workflow ? [...lasting, [passing.id, passing]] : lasting;
}

function jobOf(id) {
  if (latest.id !== id) latest = { id, job: queued(id) };
  return latest.job;
}

async function record({ node: id, source = id, output, prompt_id, passing: passes }) {
  const { graph, workflow, saved } = await jobOf(prompt_id);
  // A job from the API belongs to no workflow.
  if (!workflow || !graph[id]) return;
  const notes = [...new Set(output.vimf_notes)];
  const settings = settingsOf(saved, source);
  const entry = { type: graph[id].class_type, notes, source, settings };
  if (passes) passing = { ...entry, workflow, id };
  else workflows.set(workflow, (workflows.get(workflow) ?? new Map()).set(id, entry));
}

/** Finds what the settings cannot tell, such as a photo that was replaced under its old name. */
async function supersede({ nodes: cached, prompt_id }) {
  const { graph, workflow } = await jobOf(prompt_id);
  for (const [id, entry] of notesIn(workflow)) {
    if (graph[id] && !cached.includes(id)) entry.superseded = true;
  }
}

/** Calls `changed` whenever a run has brought news. */
export function watchNotes(changed) {
  let inOrder = Promise.resolve();
  const on = (event, handle, matters) =>
    api.addEventListener(event, ({ detail }) => {
      if (!matters(detail)) return;
      inOrder = inOrder
        .then(() => handle(detail))
        .then(changed)
        .catch(console.error);
    });
  on("executed", record, ({ output }) => output?.vimf_notes);
  on("vimf.notes", record, () => true);
  on("execution_cached", supersede, () => workflows.size);
  on(
    "executing",
    () => (passing = undefined),
    () => true,
  );
}
