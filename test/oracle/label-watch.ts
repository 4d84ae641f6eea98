/** The watch events in which the object lacked one of `labels`, or did not exist. */
export const lapses = (events, labels) =>
  events.filter(
    ({ type, object }) =>
      type === 'DELETED' || Object.keys(labels).some((key) => object.metadata.labels?.[key] !== labels[key]),
  );

/** Watches one object. The returned function stops, and lists every version of it that lacked one of `labels`. */
export async function watchLabels(api, id, labels) {
  const stop = await api.record(id);
  return async () => lapses(await stop(), labels).map(({ type, object }) => ({ type, labels: object.metadata.labels }));
}
