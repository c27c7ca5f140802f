// Finds nodes and links in the open workflow.

import { app } from "../../../scripts/app.js";

/** Every node with its id in a run, which inside a subgraph is like "12:3". */
export function* everyNode(graph = app.rootGraph, prefix = "") {
  for (const node of graph.nodes) {
    yield { node, prefix, id: prefix + node.id };
    if (node.subgraph) yield* everyNode(node.subgraph, `${prefix}${node.id}:`);
  }
}

export const linkInto = (node, name) =>
  node.graph?.getLink(node.inputs.find((input) => input.name === name)?.link);

/** The ids by which runs know an editor's node, if it is in the open workflow. */
export function addressOf(node) {
  const found = [...everyNode()].find((each) => each.node === node);
  const link = linkInto(node, "image") ?? linkInto(node, "scene");
  const source = found && link && found.prefix + link.origin_id;
  return found && { workflow: app.rootGraph.id, node: found.id, source };
}

/** These nodes cost little, and give the same on every run, so the editor may run them unasked. */
const PLAIN = new RegExp(
  "^(LoadImage|ImageScale\\w*|LoadMoGeModel|MoGeInference|ComfySwitchNode|Primitive\\w+|Reroute|" +
    "Lift3D|VIMF(Example|LoadScene|Object|Push|PushList|DrawPushes|Editor))$",
);
const PHOTOS = ["LoadImage", "VIMFExample", "VIMFLoadScene"];

function upstreamOf(workflow, id) {
  const origins = new Map(workflow.links.map((link) => [link[0], link[1]]));
  const byId = new Map(workflow.nodes.map((node) => [String(node.id), node]));
  const found = new Set([byId.get(id)].filter(Boolean));
  for (const node of found) {
    for (const { link } of node.inputs ?? []) {
      if (origins.has(link)) found.add(byId.get(String(origins.get(link))));
    }
  }
  return [...found];
}

/**
 * Describes what feeds a node of a serialised workflow: `photo` changes with the picture, and
 * `inputs` with any setting. What lies in a subgraph is not seen, and so is not `plain`.
 */
export function feedOf(workflow, id) {
  const [node, ...feeding] = workflow ? upstreamOf(workflow, id) : [];
  const linked = (each) => each?.inputs?.filter(({ link }) => link != null).map(({ name }) => name);
  const settings = feeding.map((each) => [each.type, each.mode, each.widgets_values, linked(each)]);
  return {
    photo: String(feeding.find(({ type }) => PHOTOS.includes(type))?.widgets_values?.[0] ?? ""),
    inputs: JSON.stringify([linked(node), settings]),
    plain: feeding.length > 0 && feeding.every(({ type }) => PLAIN.test(type)),
  };
}
