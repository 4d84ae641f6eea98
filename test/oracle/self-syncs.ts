const revisionOf = (sync) => String(sync?.revisions ?? sync?.revision);

/**
 * Watches every Application and AppProject. The returned function stops, and lists the apps that have synced themselves
 * at a revision which they had synced before, and the projects that were written. A busy controller can compare an app
 * with what it had before a sync, and sync it a second time, so an app does not count while the test deploys it.
 */
export async function watchForUnasked(api, isDeploying = undefined) {
  const [unasked, synced, busy] = [[], new Set(), new Set()];
  const apps = await api.watch('Application', ({ object: { metadata, operation, status } }) => {
    const { name } = metadata;
    const begins = operation && !busy.has(name) && !isDeploying?.(name);
    if (begins && operation.initiatedBy?.automated && synced.has(`${name} ${revisionOf(operation.sync)}`)) {
      unasked.push(`${name} synced itself`);
    }
    if (operation) busy.add(name);
    else busy.delete(name);
    if (!operation) synced.add(`${name} ${revisionOf(status?.operationState?.syncResult)}`);
  });
  const projects = await api.watch('AppProject', ({ type, object }) => {
    if (type !== 'ADDED') unasked.push(`the project ${object.metadata.name} was written`);
  });
  return () => {
    for (const watch of [apps, projects]) watch.destroy();
    return unasked;
  };
}
