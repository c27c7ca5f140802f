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
