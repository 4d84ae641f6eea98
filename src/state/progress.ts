import { groupBy } from '../common/values.ts';
import type { App } from '../tracking/app.ts';
import { directionTo } from '../tracking/direction.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Turn } from './journal.ts';
import type { AppResult } from './output.ts';

/**
 * Which apps a run has finished, and which it has still to finish. The journal has each turn that an app has had, and
 * the checkpoint has the rest.
 */
export class AppProgress {
  readonly #turns: Map<string, Turn[]>;
  /** The checkpoint has arrays, which are asked about thousands of apps. */
  readonly #sets = new WeakMap<string[], Set<string>>();

  constructor(
    private readonly checkpoint: Checkpoint,
    turns: Turn[] = [],
  ) {
    this.#turns = groupBy(turns, ({ app }) => app.name);
  }

  resultOf(name: string): AppResult | undefined {
    return this.#lastTurn(name)?.app;
  }

  /** Whether the app's last turn has left nothing for another. */
  isDone(name: string): boolean {
    return this.#lastTurn(name)?.again === false;
  }

  /** The result of each app that has had a turn. Given a reason, those that still await one are pending. */
  standings(apps: App[], reason: string | false): Map<string, AppResult> {
    const results = new Map(apps.flatMap(({ name }) => this.resultOf(name) ?? []).map((one) => [one.name, one]));
    for (const { name } of reason ? this.todo(apps) : []) {
      if (!results.has(name)) results.set(name, { name, state: 'pending', reason: reason || '' });
    }
    return results;
  }

  /** How many apps have ended their last turn in this state, or in any. */
  count(state?: AppResult['state']): number {
    const results = [...this.#turns.keys()].flatMap((name) => this.resultOf(name) ?? []);
    return results.filter((result) => result.state === (state ?? result.state)).length;
  }

  /** The apps that the run has to finish before it is finished itself. */
  todo(apps: App[]): App[] {
    return this.checkpoint.stage === 'finished' ? [] : apps.filter((app) => this.#isOpen(app));
  }

  /** Those of them that are left for another stage. */
  later(apps: App[]): App[] {
    return this.todo(apps).filter((app) => !this.isChosen(app));
  }

  /** The apps that this invocation gives a turn. Even in a finished run, that is any app which has something left. */
  due(apps: App[]): App[] {
    return apps.filter((app) => this.#isOpen(app) && this.isChosen(app));
  }

  /** Whether the approved plan, if there is one, knows of the app or admits it. */
  isPlanned({ name }: App): boolean {
    const { plan, admitted } = this.checkpoint;
    return (
      (this.#has(plan?.apps, name) ?? true) ||
      (Boolean(plan?.options.allowNewApps) && (this.#has(admitted, name) ?? true))
    );
  }

  /** Notes which apps there were at the flip. One that appears later needs nothing of us. */
  admit(apps: App[]): void {
    if (this.checkpoint.plan?.options.allowNewApps) this.checkpoint.admitted = apps.map(({ name }) => name);
  }

  /** Whether the app is in the stage of this invocation. */
  isChosen(app: App): boolean {
    const { chosen, plan } = this.checkpoint;
    return [chosen, plan?.chosen].every((names) => this.#has(names, app.name) ?? true) && this.isPlanned(app);
  }

  /** Whether it is not known what the flip has done to the app, which is then neither synced nor relabelled. */
  isUncompared(name: string): boolean {
    return this.#has(this.checkpoint.unreviewed, name) ?? false;
  }

  /** The caller has put this turn in the journal. */
  finish(turn: Turn): void {
    this.#turns.set(turn.app.name, [...(this.#turns.get(turn.app.name) ?? []), turn]);
  }

  /** Gives these apps another turn, whatever their last has led to. */
  reopen(names: string[]): void {
    const { checkpoint } = this;
    for (const name of names) {
      const turns = this.#turns.get(name);
      if (turns) (checkpoint.reopened ??= {})[name] = turns.length;
    }
    checkpoint.scope &&= [...new Set([...checkpoint.scope, ...names])];
  }

  /** Makes the run a repair, in which only the apps that are reopened get a turn. It returns those that are so far. */
  narrow(): string[] {
    return (this.checkpoint.scope ??= []);
  }

  /** The review has nothing more to learn of these apps. */
  noteCompared(apps: App[]): void {
    const names = new Set(apps.map(({ name }) => name));
    this.checkpoint.unreviewed &&= this.checkpoint.unreviewed.filter((name) => !names.has(name));
  }

  #isOpen(app: App): boolean {
    const { goal, scope } = this.checkpoint;
    const inScope = directionTo(goal).steps.includes('sync') && (this.#has(scope, app.name) ?? true);
    return inScope && this.isPlanned(app) && !this.isDone(app.name);
  }

  #lastTurn(name: string): Turn | undefined {
    return this.#turns.get(name)?.slice(this.checkpoint.reopened?.[name]).at(-1);
  }

  #has(names: string[] | undefined, name: string): boolean | undefined {
    if (names && !this.#sets.has(names)) this.#sets.set(names, new Set(names));
    return names && this.#sets.get(names)?.has(name);
  }
}
