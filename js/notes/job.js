// Finds what a job was queued with. The open workflow may since have been edited, or be another.

import { api } from "../../../scripts/api.js";

let latest = {};

async function fetched(id) {
  const get = async (route) => (await api.fetchApi(route)).json();
  const job =
    (await get("/queue")).queue_running.find((running) => running[1] === id) ??
    (await get(`/history/${encodeURIComponent(id)}`))[id]?.prompt;
  return { graph: job?.[2] ?? {}, workflow: job?.[3].extra_pnginfo?.workflow };
}

/** Gives a job's `graph` in API format, and its whole `workflow` unless it came from the API. */
export function jobOf(id) {
  if (latest.id !== id) latest = { id, job: fetched(id) };
  return latest.job;
}
