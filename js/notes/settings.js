// Sums up all that a node's result depends on, so that an edit can mark its notes as out of date.

/** After each run, such a control changes the number before it. That is no edit of the user's. */
const SELF_CHANGING = ["increment", "decrement", "randomize"];

function valuesOf({ widgets_values: values = [] }) {
  if (!Array.isArray(values)) return values;
  return values.filter((_, place) => !SELF_CHANGING.includes(values[place + 1]));
}

/** The node and the output that a link comes from. Only subgraphs store links as objects. */
function originOf(graph, id) {
  const link = graph.links.find((each) => (each.id ?? each[0]) === id);
  return [String(link?.origin_id ?? link?.[1]), link?.origin_slot ?? link?.[2]];
}

/** The settings of a node and of all that leads to it. `inner` is a path into its subgraph. */
function upstream(graph, [start, ...inner], subgraphs) {
  const settings = [];
  const ids = new Set([String(start)]);
  for (const id of ids) {
    const node = graph.nodes.find((each) => String(each.id) === id);
    if (!node) continue;
    const linked = (node.inputs ?? []).filter(({ link }) => link != null);
    linked.sort((a, b) => a.name.localeCompare(b.name));
    const origins = linked.map(({ name, link }) => [name, ...originOf(graph, link)]);
    for (const [, origin] of origins) ids.add(origin);
    settings.push([node.type, node.mode, valuesOf(node), origins]);
    const subgraph = subgraphs.find((each) => each.id === node.type);
    const paths = id === start && inner.length ? [inner] : subgraph?.nodes.map(({ id }) => [id]);
    if (subgraph) settings.push(paths.map((path) => upstream(subgraph, path, subgraphs)));
  }
  return settings;
}

/** A text that is the same for two serialised workflows if they give the node the same inputs. */
export function settingsOf(workflow, id) {
  return JSON.stringify(upstream(workflow, id.split(":"), workflow.definitions?.subgraphs ?? []));
}
