// The routes by which people ask for a sync. Each resolves with whether Argo CD took the request.

const REFUSED = /another operation is already in progress|blocked by sync window/i;

export function createRequests(lab, namespace, name) {
  const id = `Application/${namespace}/${name}`;

  let refusal;
  function refused(text) {
    if (!REFUSED.test(text)) throw new Error(`Argo CD answered a request with: ${text}`);
    refusal = text;
    return false;
  }

  async function post(verb, body) {
    const response = await fetch(`http://${lab.env.ARGOCD_SERVER}/api/v1/applications/${name}/${verb}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ name, appNamespace: namespace, ...body }),
    });
    const text = await response.text();
    return response.ok || refused(text);
  }

  return {
    /** What Argo CD said when it last refused a request. */
    refusal: () => refusal,
    api: ({ revision, who, ...body } = {}) => post('sync', body),
    rollBack: () => post('rollback', { id: 0 }),
    async cli({ prune = false, more = [] } = {}) {
      const words = ['app', 'sync', `${namespace}/${name}`, '--async', `--prune=${prune}`, ...more];
      const { failed, stderr } = await lab.argocd(words, { reject: false });
      return !failed || refused(stderr);
    },
    /** The merge patch that Argo CD's guide to syncing with kubectl shows. */
    async kubectl({ revision, who = 'somebody', prune = undefined }) {
      const { sources, syncPolicy } = (await lab.get(id)).spec;
      const pinned = sources ? { revisions: sources.map(() => revision) } : { revision };
      const sync = { ...pinned, prune, syncOptions: syncPolicy?.syncOptions };
      await lab.api.patch(id, { operation: { initiatedBy: { username: who }, sync } });
      return true;
    },
  };
}
