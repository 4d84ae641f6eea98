import { isDeepStrictEqual } from 'node:util';
import { idOf } from '../lab/api.ts';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';

const hasInfo = ({ info = [] }, name) => info.some((entry) => entry.name === name);
const isProof = (operation) => hasInfo(operation, 'argocd-retrack') && operation.sync?.resources?.length === 1;

/** Hands each change of an object of this kind to `listener`. The returned function waits for the last, and stops. */
async function onChange(api, kind, listener) {
  const latest = new Map((await api.list(kind)).map((object) => [idOf(object), object]));
  const isSeen = (object) =>
    Number(latest.get(idOf(object))?.metadata.resourceVersion) >= Number(object.metadata.resourceVersion);
  const watch = await api.watch(kind, ({ type, object }) => {
    if (type === 'ERROR' || isSeen(object)) return;
    listener(object, latest.get(idOf(object)));
    latest.set(idOf(object), object);
  });
  return async () => {
    const now = await api.list(kind);
    await until(`the watch on ${kind} to catch up`, () => now.every(isSeen));
    watch.destroy();
  };
}

/**
 * Watches, from now on, for what no migration may do. The returned function stops, and resolves with a line for each:
 *
 * - a write to the spec of an AppProject, even one that was taken back;
 * - an operation that is neither our proof on one object nor one that the test began with `app.sync`;
 * - a key of argocd-cm that does not end as it began, but for the method and the installation id.
 */
export async function watchConduct({ api }) {
  const lapses = [];
  const settings = async () => (await api.get(SETTINGS)).data ?? {};
  const before = await settings();
  const stops = await Promise.all([
    onChange(api, 'AppProject', (project, was) => {
      if (was && !isDeepStrictEqual(project.spec, was.spec)) lapses.push(`spec written: ${idOf(project)}`);
    }),
    onChange(api, 'Application', (app, was) => {
      const { operation } = app;
      if (!operation || isDeepStrictEqual(operation, was?.operation)) return;
      if (!isProof(operation) && !hasInfo(operation, 'lab')) lapses.push(`synced unasked: ${idOf(app)}`);
    }),
  ]);
  return async () => {
    await Promise.all(stops.map((stop) => stop()));
    const after = await settings();
    const changed = Object.keys({ ...before, ...after }).filter(
      (key) => before[key] !== after[key] && ![METHOD, 'installationID'].includes(key),
    );
    return [...new Set(lapses), ...changed.map((key) => `setting changed: ${key}`)].sort();
  };
}
