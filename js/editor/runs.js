// What recent runs showed for each editor. It is kept in the browser and not in the workflow, so
// a run adds no step to the undo history, and a shared workflow names no file to fetch.

import { api } from "../../../scripts/api.js";
import { feedOf } from "./upstream.js";
import { WIDGETS } from "./texts.js";

export const NODES = ["VIMFEditor", "VIMFDrawPushes"];
const KEY = "VIMF.runs";
const MOST_CHARACTERS = 200_000;

/**
 * Newest first. Each has the ids of its `workflow`, its editor `node` and the photo's `source`,
 * the `edit` that ran, and the `photo` and `inputs` that fed it. The editor adds the `board`, which
 * is its session on the server, and the count of `earlier` pushes; the rollout, and then its clip,
 * add `paths` and, for every push, its `verdicts`.
 */
let runs = restore();
/** The job and the rollout node of the latest clip. */
let clipped;

const editOf = (texts) => JSON.stringify(WIDGETS.map((name) => texts[name]));

function restore() {
  try {
    return JSON.parse(localStorage.getItem(KEY)).filter((run) => run.edit);
  } catch {
    return [];
  }
}

function keep(kept) {
  let room = MOST_CHARACTERS;
  runs = kept.filter((run, k) => (room -= JSON.stringify(run).length) > 0 || !k);
  try {
    localStorage.setItem(KEY, JSON.stringify(runs));
  } catch {
    // With storage full or switched off, the runs last until the page is closed.
  }
}

function remember({ graph, workflow, saved }, node, news) {
  const { inputs: given } = graph[node];
  const edit = editOf(given);
  const same = (run) => run.workflow === workflow && run.node === node && run.edit === edit;
  const before = runs.find(same);
  const otherScene = news.board && before?.board && news.board !== before.board;
  const { photo, inputs } = feedOf(saved, node);
  const known = { workflow, node, source: (given.image ?? given.scene)?.[0], edit, photo, inputs };
  keep([{ ...(otherScene ? {} : before), ...known, ...news }, ...runs.filter((run) => !same(run))]);
}

/** The graph as it was queued: the open one may since have been edited, or be another tab's. */
export async function queued(id) {
  const get = async (route) => (await api.fetchApi(route)).json();
  const job =
    (await get("/queue")).queue_running.find((running) => running[1] === id) ??
    (await get(`/history/${encodeURIComponent(id)}`))[id]?.prompt;
  const saved = job?.[3].extra_pnginfo?.workflow;
  return { graph: job?.[2] ?? {}, workflow: saved?.id, saved };
}

async function record({ node, output, prompt_id }) {
  const job = await queued(prompt_id);
  const { graph } = job;
  if (!job.workflow) return;
  if (NODES.includes(graph[node]?.class_type)) {
    remember(job, node, { board: output.board[0], earlier: output.earlier[0] });
  } else if (["PGDSRollout", "VIMFClip"].includes(graph[node]?.class_type)) {
    // What a clip shows outranks what was simulated, in whichever order the two arrive.
    const rollout = graph[node].inputs.rollout?.[0] ?? node;
    if (rollout !== node) clipped = `${prompt_id} ${rollout}`;
    else if (clipped === `${prompt_id} ${rollout}`) return;
    const verdicts = JSON.parse(output.report[0]).pushes.map(({ met, why }) => ({ met, why }));
    for (let id = rollout; (id = graph[id]?.inputs.pushes?.[0]);) {
      if (NODES.includes(graph[id]?.class_type))
        remember(job, id, { paths: output.paths, verdicts });
    }
  }
}

/** Calls `changed` whenever a run has brought news. */
export function watchRuns(changed) {
  let inOrder = Promise.resolve();
  const listener = ({ detail }) => {
    if (!detail.output?.board && !detail.output?.paths) return;
    inOrder = inOrder
      .then(() => record(detail))
      .then(changed)
      .catch(console.error);
  };
  api.addEventListener("executed", listener);
  api.addEventListener("vimf.refused", listener);
}

/** The run whose board an editor shows: one with the same inputs, or else of the same photo. */
export function runFor({ workflow, node, source }, { photo, inputs }) {
  const known = runs.filter((run) => run.workflow === workflow && run.board && run.photo === photo);
  const own = known.filter((run) => run.node === node);
  const shared = known.filter((run) => run.source === source);
  return [...own, ...shared].find((run) => run.inputs === inputs) ?? own[0] ?? shared[0];
}

/** Drops the runs of a board that the server no longer has, as after a restart. */
export const forgetBoard = (board) => keep(runs.filter((run) => run.board !== board));

/** The paths and verdicts of a run with these texts on this board, if there was one. */
export function outcomeFor({ workflow, node }, board, texts) {
  const wanted = { workflow, node, board, edit: editOf(texts) };
  const run = runs.find((each) => Object.keys(wanted).every((key) => each[key] === wanted[key]));
  return run?.paths && { paths: run.paths, verdicts: run.verdicts.slice(run.earlier) };
}
