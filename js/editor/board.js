// The objects of a photo, as the server outlines them.

function encloses(outline, [u, v]) {
  let inside = false;
  for (const loop of outline) {
    loop.forEach(([u1, v1], i) => {
      const [u0, v0] = loop.at(i - 1);
      if (v0 > v !== v1 > v && u < u0 + ((u1 - u0) * (v - v0)) / (v1 - v0)) inside = !inside;
    });
  }
  return inside;
}

/** The object at a point in shares of the photo. One too thin for an outline has its anchor. */
export function objectAt(objects, point) {
  return (
    objects.find(({ anchor }) => anchor[0] === point[0] && anchor[1] === point[1]) ??
    objects.find(({ outline }) => encloses(outline, point))
  );
}

export const titleOf = (object) =>
  `object ${object.number}` + (object.name ? ` (${object.name})` : "");

export const tint = (object) => (object ? `--tint: rgb(${object.colour.map(Number)})` : null);
