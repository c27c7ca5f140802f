// Copies a scene file into ComfyUI's input folder.

import { api } from "../../../scripts/api.js";

export const SUFFIX = ".vimf";
const TOO_LARGE = 413;

/** Gives the name that the server chose, which differs if another file has this one's. */
export async function upload(file) {
  if (!file.name.toLowerCase().endsWith(SUFFIX)) {
    throw new Error(`${file.name} is no scene; choose a ${SUFFIX} file, as Save Scene writes.`);
  }
  const body = new FormData();
  // Despite its name, this route of ComfyUI's takes any file.
  body.append("image", file);
  const reply = await api.fetchApi("/upload/image", { method: "POST", body });
  if (reply.ok) return (await reply.json()).name;
  const cause = reply.status === TOO_LARGE ? "is too large to upload" : "could not be uploaded";
  throw new Error(`${file.name} ${cause}; copy it into ComfyUI's input folder, and press R.`);
}
