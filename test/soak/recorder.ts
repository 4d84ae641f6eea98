import { idOf } from '../lab/api.ts';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { versionOf } from './content.ts';
import { isProbe } from './observer.ts';

/**
 * Notes, from now on, what the states before and after a migration cannot show.
 *
 * - `history`: the versions of each object.
 * - `states`: every state of each project and of argocd-cm.
 * - `probes`: the ids of the tool's temporary Applications, which are noted for as long as the lab lives.
 * - `observer.log`: each operation as it begins, among the commits and requests that the teams note there.
 */
export function startRecording(observer) {
  const [history, states, probes] = [{}, [], []];
  const running = new Map();

  function noteState(object) {
    const id = idOf(object);
    (history[id] ??= []).push(versionOf(object));
    if (object.kind === 'AppProject' || id === SETTINGS) states.push({ id, object });
  }

  const initiatorOf = ({ operation }) => operation && JSON.stringify(operation.initiatedBy ?? {});
  function noteOperation(object) {
    if (object.kind !== 'Application') return;
    const [id, initiator] = [idOf(object), initiatorOf(object)];
    if (isProbe(object) && !probes.includes(id)) probes.push(id);
    if (initiator && initiator !== running.get(id)) {
      const method = observer.live.get(SETTINGS).data?.[METHOD] ?? 'label';
      observer.log.push({ app: object.metadata.name, operation: object.operation, method, at: Date.now() });
    }
    running.set(id, initiator);
  }

  observer.log.length = 0;
  for (const [id, object] of observer.live) {
    noteState(object);
    running.set(id, initiatorOf(object));
  }
  observer.listeners.add(noteState).add(noteOperation);
  return function endMigration() {
    observer.listeners.delete(noteState);
    return { history, states, probes, log: observer.log.splice(0) };
  };
}
