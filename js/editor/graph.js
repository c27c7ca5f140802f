// Finds nodes and links in the open workflow.

import { app } from "../../../scripts/app.js";

/** Every node with its id in a run, which inside a subgraph is like "12:3". */
export function* everyNode(graph = app.rootGraph, prefix = "") {
  for (const node of graph.nodes) {
    yield { node, prefix, id: prefix + node.id };
    if (node.subgraph) yield* everyNode(node.subgraph, `${prefix}${node.id}:`);
  }
}
