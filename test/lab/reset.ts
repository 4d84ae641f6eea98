import { idOf } from './api.ts';
import { until } from './processes.ts';

const ignoreMissing = (error) => (error.status === 404 ? undefined : Promise.reject(error));

async function destroy(api, object) {
  const id = idOf(object);
  if (object.metadata.finalizers && object.kind !== 'CustomResourceDefinition') {
    await api.patch(id, { metadata: { finalizers: null } }).catch(ignoreMissing);
  }
  await api.remove(id);
  // The namespace is empty by now, so there is no need to wait for its controller to find that out.
  if (object.kind === 'Namespace') {
    const { name } = object.metadata;
    const body = { apiVersion: 'v1', kind: 'Namespace', metadata: { name }, spec: { finalizers: [] } };
    await api.send('PUT', `/api/v1/namespaces/${name}/finalize`, body).catch(ignoreMissing);
    await api.remove(id);
  }
}

function rank({ kind }) {
  if (/Admission|Webhook|ApplicationSet/.test(kind)) return 0;
  if (kind === 'Application') return 1;
  return ['Namespace', 'CustomResourceDefinition', 'APIService'].includes(kind) ? 3 : 2;
}

/** Deletes every object whose id is not in `keep`: first what could interfere, and last what holds other objects. */
export const deleteAllBut = (api, keep) =>
  until('the cluster to be empty', async () => {
    const extra = (await api.everything()).filter((object) => !keep.has(idOf(object)));
    const first = Math.min(...extra.map(rank));
    await Promise.all(extra.filter((object) => rank(object) === first).map((object) => destroy(api, object)));
    if (extra.length > 0) throw new Error(`Still there: ${extra.map(idOf).join(', ')}`);
    return true;
  });
