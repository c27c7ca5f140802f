// What recent runs showed for each editor. It is kept in the browser and not in the workflow, so
// a run adds no step to the undo history, and a shared workflow names no file to fetch.

import { api } from "../../../scripts/api.js";

export const NODE = "VIMFDrawPushes";
const KEY = "VIMF.runs";
const MOST_CHARACTERS = 200_000;

/**
 * Newest first. Each has the ids of its `workflow`, its editor `node` and the scene's `source`,
 * and the `arrows` that ran. The editor adds `board` and the count of `earlier` pushes; the
 * rollout, and then its clip, add `paths` and, for every push, its `verdicts`.
 */
let runs = restore();
/** The job and the rollout node of the latest clip. */
let clipped;

function restore() {
  try {
    return JSON.parse(localStorage.getItem(KEY)).filter((run) => run.workflow);
  } catch {
    return [];
  }
}

function remember(workflow, node, inputs, news) {
  const arrows = typeof inputs.arrows === "string" ? inputs.arrows : null;
  const same = (run) => run.workflow === workflow && run.node === node && run.arrows === arrows;
  const before = runs.find(same);
  const otherScene = news.board && before?.board && news.board !== before.board;
  const source = inputs.scene?.[0];
  const run = { ...(otherScene ? {} : before), workflow, node, source, arrows, ...news };
  let room = MOST_CHARACTERS - JSON.stringify(run).length;
  runs = [run, ...runs.filter((old) => !same(old) && (room -= JSON.stringify(old).length) > 0)];
  try {
    localStorage.setItem(KEY, JSON.stringify(runs));
  } catch {
    // With storage full or switched off, the runs last until the page is closed.
  }
}

/** The graph as it was queued: the open one may since have been edited, or be another tab's. */
export async function queued(id) {
  const get = async (route) => (await api.fetchApi(route)).json();
  const job =
    (await get("/queue")).queue_running.find((running) => running[1] === id) ??
    (await get(`/history/${encodeURIComponent(id)}`))[id]?.prompt;
  return { graph: job?.[2] ?? {}, workflow: job?.[3].extra_pnginfo?.workflow?.id };
}

async function record({ node, output, prompt_id }) {
  const { graph, workflow } = await queued(prompt_id);
  if (graph[node]?.class_type === NODE) {
    remember(workflow, node, graph[node].inputs, {
      board: output.board[0],
      earlier: output.earlier[0],
    });
  } else if (["PGDSRollout", "VIMFClip"].includes(graph[node]?.class_type)) {
    // What a clip shows outranks what was simulated, in whichever order the two arrive.
    const rollout = graph[node].inputs.rollout?.[0] ?? node;
    if (rollout !== node) clipped = `${prompt_id} ${rollout}`;
    else if (clipped === `${prompt_id} ${rollout}`) return;
    const verdicts = JSON.parse(output.report[0]).pushes.map(({ met, why }) => ({ met, why }));
    for (let id = rollout; (id = graph[id]?.inputs.pushes?.[0]); ) {
      if (graph[id]?.class_type !== NODE) continue;
      remember(workflow, id, graph[id].inputs, { paths: output.paths, verdicts });
    }
  }
}

/** Calls `changed` whenever a run has brought news. */
export function watchRuns(changed) {
  let inOrder = Promise.resolve();
  const listener = ({ detail }) => {
    if (!detail.output?.board && !detail.output?.paths) return;
    inOrder = inOrder.then(() => record(detail)).then(changed).catch(console.error);
  };
  api.addEventListener("executed", listener);
  api.addEventListener("vimf.refused", listener);
}

/** The name of an editor's board. One that never ran borrows from another on the same scene. */
export function boardFor({ workflow, node, source }) {
  const known = runs.filter((run) => run.workflow === workflow && run.board);
  const run = known.find((run) => run.source === source) ?? known.find((run) => run.node === node);
  return run?.board;
}

/** The rollout of these `arrows` on this board; or else the latest of others, marked `stale`. */
export function outcomeFor({ workflow, node }, board, arrows) {
  const own = runs.filter(
    (run) => run.workflow === workflow && run.node === node && run.board === board && run.paths,
  );
  const exact = own.find((run) => run.arrows === arrows);
  if (exact) return { paths: exact.paths, verdicts: exact.verdicts.slice(exact.earlier) };
  return { paths: own[0]?.paths ?? [], verdicts: [], stale: true };
}
