// Sums up all that a node's result depends on, in a serialised workflow.

/** These nodes cost little, and give the same on every run, so the editor may run them unasked. */
const PLAIN = new RegExp(
  "^(LoadImage|ImageScale\\w*|LoadMoGeModel|MoGeInference|ComfySwitchNode|Primitive\\w+|Reroute|" +
    "Subgraph|Lift3D|VIMF(Example|LoadScene|Object|Push|PushList|DrawPushes|Editor))$",
);
const MUTED = 2;
/** The first widget of each of these names a picture. */
export const PHOTOS = ["LoadImage", "VIMFExample", "VIMFLoadScene"];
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

/**
 * Lists a node, which is marked `own`, and all that leads to it, also within subgraphs. `inner` is
 * a path into the first node's subgraph.
 */
function upstream(graph, [start, ...inner], subgraphs, own) {
  const found = [];
  const ids = new Set([String(start)]);
  for (const id of ids) {
    const node = graph.nodes.find((each) => String(each.id) === id);
    if (!node || node.mode === MUTED) continue;
    const linked = (node.inputs ?? []).filter(({ link }) => link != null);
    linked.sort((a, b) => a.name.localeCompare(b.name));
    const origins = linked.map(({ name, link }) => [name, ...originOf(graph, link)]);
    for (const [, origin] of origins) ids.add(origin);
    const subgraph = subgraphs.find((each) => each.id === node.type);
    const [type, isStart] = [subgraph ? "Subgraph" : node.type, own && id === start];
    found.push({ type, mode: node.mode, values: valuesOf(node), origins, own: isStart });
    const paths = isStart && inner.length ? [inner] : subgraph?.nodes.map(({ id }) => [id]);
    for (const path of subgraph ? paths : []) {
      found.push(...upstream(subgraph, path, subgraphs, isStart && inner.length > 0));
    }
  }
  return found;
}

const upstreamOf = (workflow, id) =>
  upstream(workflow, id.split(":"), workflow.definitions?.subgraphs ?? [], true);

/** A text that is the same for two serialised workflows if they give the node the same inputs. */
export const settingsOf = (workflow, id) => JSON.stringify(upstreamOf(workflow, id));

/** Describes what feeds a node: `photo` changes with the picture, and `inputs` with any setting. */
export function feedOf(workflow, id) {
  const all = upstreamOf(workflow, id);
  const feeding = all.filter(({ own }) => !own);
  return {
    photo: String(feeding.find(({ type }) => PHOTOS.includes(type))?.values[0] ?? ""),
    inputs: JSON.stringify(all.map((each) => (each.own ? each.origins : each))),
    plain: feeding.length > 0 && feeding.every(({ type }) => PLAIN.test(type)),
  };
}
