import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { idOf } from '../lab/api.ts';
import { SETTINGS } from '../lab/installation.ts';
import { dice } from './dice.ts';
import { syncsItself } from './dimensions.ts';
import { isParked } from './observer.ts';
import { WINDOWS } from './projects.ts';

/** Most people act around the flip. A rung is a change of argocd-cm. A moment that never comes stands for the end. */
const MOMENTS = ['probe', 'stamp', 'flip', 'flip', 'rung-1', 'rung-1', 'rung-2', 'rung-2', 'review', 'rung-3'];

/**
 * Sets everybody to work whom the plan names. Each waits for a drawn moment: a step of the migration, a change of
 * argocd-cm, or a sync of somebody else's on their app. `reached` tells them of a step, and `finish` waits for them all.
 * `rungs` has when argocd-cm changed, for a control to repeat.
 *
 * Each of the `deploys` has the `app`, `who` asked, the `version` and the `outcome`: committed, refused, parked, deployed
 * or lost.
 */
export function startActors({ plan, observer, teams, writers, deploys }) {
  const moments = new EventEmitter().setMaxListeners(0);
  const passed = new Map();
  const reached = (moment) => (passed.has(moment) || passed.set(moment, Date.now()), moments.emit(moment));
  /** For a copy in a control, each moment comes `lagMs` later. */
  async function at(moment, lagMs = 0) {
    if (!passed.has(moment) && !passed.has('end')) await Promise.race([once(moments, moment), once(moments, 'end')]);
    if (lagMs > 0) await sleep(Math.max(0, (passed.get(moment) ?? passed.get('end') ?? 0) + lagMs - Date.now()));
  }
  const initiators = new Map();
  const rungs = [];
  observer.listeners.add((object) => {
    if (idOf(object) === SETTINGS) {
      rungs.push({ at: Date.now(), step: `rung-${rungs.length + 1}` });
      reached(rungs.at(-1).step);
    }
    if (!object.operation) return;
    initiators.set(idOf(object), object.operation.initiatedBy?.username);
    moments.emit(idOf(object));
  });

  async function atSomeMoment(throws, lagMs = 0) {
    const [moment, delay] = [throws.pick(MOMENTS), throws.below(throws.pick([200, 2000]))];
    await at(moment, lagMs);
    await sleep(delay);
  }

  async function deploy(team, route) {
    const note = {
      app: team.app.name,
      version: team.git.version,
      who: `${team.app.name}-pipeline-${team.git.version}`,
    };
    const outcome = await (async () => {
      // With several sources, auto-sync can miss a commit that it first sees during a sync, so each waits for the last.
      if (route === 'commit') return team.webhook().then(() => 'committed');
      // Auto-sync that has not seen a commit would undo its deploy, under any tracking method.
      if (syncsItself(team.app)) await team.webhook();
      if (!(await team.ask(route, note.who))) {
        Object.assign(note, { message: team.refusal(), behind: initiators.get(team.id) });
        return 'refused';
      }
      let ended = await team.rested();
      // A window that allows manual syncs parks them all the same, until the controller looks again.
      if (isParked(ended) && plan.projects.find(({ name }) => name === team.app.project).windows === 'manual-only') {
        await observer.refresh(team.id);
        ended = await team.rested((live) => !isParked(live));
      }
      if (isParked(ended)) return 'parked';
      note.message = ended.status.operationState?.message;
      return (await team.missing()).length > 0 ? 'lost' : 'deployed';
    })();
    deploys.push({ ...note, outcome });
    return outcome;
  }

  async function act(team) {
    const { name, copyOf, lagMs, actor } = team.app;
    const throws = dice(plan.seed, plan.number, copyOf ?? name);
    if (actor === 'create') {
      await atSomeMoment(throws, lagMs);
      await team.create();
      await team.rested(({ status }) => status?.sync);
      return deploy(team, syncsItself(team.app) ? 'commit' : 'api');
    }
    await atSomeMoment(throws, lagMs);
    await team.release();
    // A pipeline whose sync is parked waits for it, and asks for no other.
    if ((await deploy(team, actor)) === 'parked') return;
    if (plan.run.sync === 'none' || actor === 'commit') await atSomeMoment(throws, lagMs);
    else {
      await at('sync', lagMs);
      await (throws.below(3) > 0 ? at(team.id, lagMs) : sleep(throws.below(10_000)));
    }
    await team.release();
    await deploy(team, actor);
  }

  const redeployed = {};
  /** A new description, and for a project with no windows perhaps its first. */
  async function redeploy({ name, windows, redeployed: when }) {
    const throws = dice(plan.seed, plan.number, name);
    await (when === 'during' ? atSomeMoment(throws) : at('end'));
    redeployed[name] = {
      description: 'New',
      syncWindows: WINDOWS[windows] ?? throws.pick([WINDOWS.dormant, undefined]),
    };
    await writers[name](redeployed[name]);
  }

  const everybody = Promise.all([
    ...teams.filter(({ app }) => app.actor !== 'none').map(act),
    ...plan.projects.filter((one) => one.redeployed !== 'never').map(redeploy),
  ]);
  // A failure is thrown by `finish`.
  everybody.catch(() => {});
  return { reached, rungs, finish: () => (reached('end'), everybody.then(() => ({ deploys, redeployed }))) };
}
