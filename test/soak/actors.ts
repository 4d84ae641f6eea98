import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { idOf } from '../lab/api.ts';
import { dice } from './dice.ts';
import { syncsItself } from './dimensions.ts';
import { STEPS } from './draw.ts';
import { isParked } from './observer.ts';
import { WINDOWS } from './projects.ts';

/**
 * Sets everybody to work whom the plan names. Each waits for a drawn moment: a step of the migration, or the moment at
 * which their app shows a sync of somebody else's. `reached` tells them of a step, and `finish` waits for them all.
 */
export function startActors({ plan, observer, teams, writers }) {
  const moments = new EventEmitter().setMaxListeners(0);
  const passed = new Set();
  const reached = (moment) => (passed.add(moment), moments.emit(moment));
  const at = (moment) =>
    passed.has(moment) || passed.has('end') || Promise.race([once(moments, moment), once(moments, 'end')]);
  observer.listeners.add((object) => object.operation && moments.emit(idOf(object)));

  async function atSomeStep(throws, steps = STEPS) {
    const [step, delay] = [throws.pick(steps), throws.below(2000)];
    await at(step);
    await sleep(delay);
  }

  /** Each has the `app`, `who` asked, the `version` and the `outcome`: committed, refused, parked, deployed or lost. */
  const deploys = [];
  async function deploy(team, route) {
    const note = {
      app: team.app.name,
      version: team.git.version,
      who: `${team.app.name}-pipeline-${team.git.version}`,
    };
    const outcome = await (async () => {
      if (route === 'commit') return observer.refresh(team.id).then(() => 'committed');
      if (!(await team.ask(route, note.who))) return 'refused';
      const ended = await team.rested();
      if (isParked(ended)) return 'parked';
      note.message = ended.status.operationState?.message;
      return (await team.missing()).length > 0 ? 'lost' : 'deployed';
    })();
    deploys.push({ ...note, outcome });
    return outcome;
  }

  async function act(team) {
    const { name, actor } = team.app;
    const throws = dice(plan.seed, plan.number, name);
    if (actor === 'create') {
      await atSomeStep(throws);
      await team.create();
      await team.rested(({ status }) => status?.sync);
      return deploy(team, syncsItself(team.app) ? 'commit' : 'api');
    }
    if (throws.below(3) > 0) {
      await atSomeStep(throws, STEPS.slice(0, -1));
      await team.release();
      // A pipeline whose sync is parked waits for it, and asks for no other.
      if ((await deploy(team, actor)) === 'parked' || actor === 'commit') return;
    }
    await at('sync');
    await (throws.below(3) > 0 ? at(team.id) : sleep(throws.below(10_000)));
    await team.release();
    await deploy(team, actor);
  }

  /** A new description, and for a project with no windows perhaps its first. */
  async function redeploy({ name, windows, redeployed }) {
    const throws = dice(plan.seed, plan.number, name);
    await (redeployed === 'during' ? atSomeStep(throws) : at('end'));
    await writers[name]({
      description: 'New',
      syncWindows: WINDOWS[windows] ?? throws.pick([WINDOWS.dormant, undefined]),
    });
  }

  const everybody = Promise.all([
    ...teams.filter(({ app }) => app.actor !== 'none').map(act),
    ...plan.projects.filter(({ redeployed }) => redeployed !== 'never').map(redeploy),
  ]);
  // A failure is thrown by `finish`.
  everybody.catch(() => {});
  return { reached, finish: () => (reached('end'), everybody.then(() => deploys)) };
}
