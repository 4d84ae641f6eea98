import { isDeepStrictEqual } from 'node:util';
import { kindName, nameOf } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { pluralise } from '../../common/text.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import { objectFinding } from '../../installation/inventory/objects.ts';
import type { RunRecord } from '../../state/record.ts';
import { noteFamilies } from './side-effects.ts';
import { groupByKind, Probes } from './trials.ts';
import { isForeseen, isReactionAccepted, kindFinding, reacts, reportVerdicts, verdictsOn } from './verdicts.ts';
import { Watches, type MarkWrite } from './watches.ts';

/** Once for the id, and once for the label. */
const MOST_WRITES = 2;

export interface Written {
  count: number;
  /** The objects that were left as they are, because of what their operator does or may do. */
  withheld: LiveObject[];
}

const observers = new WeakMap<RunRecord, Observer>();

/** The one observer of an invocation. */
export function observerOf(migration: Migration): Observer {
  const observer = observers.get(migration.record) ?? new Observer(migration);
  observers.set(migration.record, observer);
  return observer;
}

/** Stands between the steps and every write of marks, since an operator may answer one with more than metadata. */
class Observer {
  readonly #watches: Watches;
  readonly #probes: Probes;
  #resumed?: Promise<void>;

  constructor(private readonly migration: Migration) {
    this.#watches = new Watches(migration);
    this.#probes = new Probes(migration, this.#watches);
  }

  /** Whether an object has stayed unhealthy. */
  get halted(): boolean {
    return this.#watches.halted;
  }

  /** For the start of a step that writes many marks. */
  async begin(): Promise<void> {
    await noteFamilies(this.migration);
    await this.#finishWaits();
  }

  /** Finishes each wait that was broken off by a kill. */
  async #finishWaits(): Promise<void> {
    await this.#resume();
    await this.#probes.judgeAbandoned();
    reportVerdicts(this.migration);
    await this.#watches.recover();
  }

  /** For when nothing more is to be written. */
  async end(): Promise<void> {
    await this.#finishWaits();
    for (const mark of ['id', 'label'] as const) this.#probes.closeDoubts({ mark });
    reportVerdicts(this.migration);
  }

  /** Whether writing this object would show how its kind answers, which is not yet known. */
  wouldTry(item: LiveObject, how: Pick<MarkWrite, 'mark'>): boolean {
    return this.#probes.isCandidate(item, how);
  }

  /** Writes one of these objects of each kind that has not been tried, and no other. */
  async tryFirst(items: LiveObject[], how: MarkWrite): Promise<Map<LiveObject, boolean>> {
    await this.#resume();
    const tried = await this.#probes.tryKinds(items, how);
    if (!how.removal) this.#probes.closeDoubts(how);
    for (const { ref } of items) {
      const verdict = verdictsOn(this.migration.record, ref)[how.mark];
      if (verdict?.inherited) Object.assign(verdict, { inherited: undefined, removal: how.removal });
    }
    reportVerdicts(this.migration);
    return tried;
  }

  /**
   * Writes one object of each custom kind, and looks at what it owns. Then it writes those that do not react, all at
   * once, and those whose reaction is accepted, one at a time. It shows its progress under the `label`.
   */
  async writeAll(items: LiveObject[], how: MarkWrite, label?: string): Promise<Written> {
    const { session } = this.migration.installation;
    const watches = this.#watches;
    if (label) session.progress.begin('trying one object of each custom kind');
    const tried = await this.tryFirst(items, how);
    let count = [...tried.values()].filter(Boolean).length;
    const rest = items.filter((item) => !tried.has(item));
    const unseen = this.#reportUnseen(rest, how);
    const ways = { together: [] as LiveObject[], alone: [] as LiveObject[], withheld: [] as LiveObject[] };
    for (const item of rest) ways[unseen.has(item) ? 'withheld' : this.#wayFor(item, how)].push(item);

    await session.forEach(ways.together, async (item) => (await how.write(item)) && count++, label);
    if (label && ways.alone.length > 0) session.progress.begin(`${label}, one at a time`, ways.alone.length);
    for (const item of ways.alone) {
      const wrote = await watches.writeAlone(item, how);
      if (wrote === undefined) ways.withheld.push(item);
      if (wrote) count++;
      if (label) session.progress.advance();
    }
    if (tried.size > 0) await watches.recover();
    return { count, withheld: ways.withheld };
  }

  #wayFor(item: LiveObject, { mark, removal }: MarkWrite): 'together' | 'alone' | 'withheld' {
    const { migration } = this;
    const { record } = migration;
    if (isForeseen(migration, item, mark) || isReactionAccepted(record, item.ref)) {
      if (this.#watches.timesWritten(item) < MOST_WRITES) return 'alone';
      if (removal) {
        this.#addOnce(objectFinding(item, 'written-twice', `${nameOf(item.ref)} keeps its tracking ${mark}.`));
      }
      return 'withheld';
    }
    return reacts(verdictsOn(record, item.ref)[mark]) ? 'withheld' : 'together';
  }

  /** Reports the kinds that could not be tried, and returns their objects unless that is accepted. */
  #reportUnseen(items: LiveObject[], { mark }: MarkWrite): Set<LiveObject> {
    const { migration } = this;
    const { record, inventory } = migration;
    const unseen = new Set<LiveObject>();
    const blind = items.filter(
      (item) =>
        this.#probes.blindness(item) &&
        !verdictsOn(record, item.ref)[mark] &&
        !isForeseen(migration, item) &&
        !isReactionAccepted(record, item.ref),
    );
    for (const [kind, group] of groupByKind(blind)) {
      const all = inventory.items.filter(({ tracked, ref }) => tracked && kindName(ref) === kind);
      // It names the same object whichever are left to write, so that one `--accept` goes for both writes.
      const [first] = group as [LiveObject];
      const { ref } = all[0] ?? first;
      const because = this.#probes.blindness(first);
      const message = `What ${nameOf(ref)} and its like own cannot be seen, as ${because}. The apps have ${pluralise(all.length, 'object')} of the kind ${kind}.`;
      const found = kindFinding('reaction-unobserved', ref, message);
      this.#addOnce(found);
      if (record.blockers([found]).length > 0) for (const item of group) unseen.add(item);
    }
    return unseen;
  }

  #addOnce(found: Finding): void {
    const { record } = this.migration;
    const isSame = ({ code, object }: Finding): boolean =>
      code === found.code && isDeepStrictEqual(object, found.object);
    if (!record.under('stamp').some(isSame)) record.add('stamp', found);
  }

  #resume(): Promise<void> {
    const resume = async (): Promise<void> => {
      const { record } = this.migration;
      // These are found again if they still hold.
      const isOpen = new Set(record.blockers(record.under('stamp')));
      record.keep(
        'stamp',
        (found) => !(isOpen.has(found) && ['stayed-unhealthy', 'reaction-unobserved'].includes(found.code)),
      );
      this.#probes.adopt(await this.#watches.leftOver());
    };
    return (this.#resumed ??= resume().catch((error: unknown) => {
      this.#resumed = undefined;
      throw error;
    }));
  }
}
