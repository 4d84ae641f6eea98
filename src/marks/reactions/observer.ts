import { kindName, nameOf } from '../../common/kube-object.ts';
import { pluralise } from '../../common/text.ts';
import { about } from '../../findings/finding.ts';
import { groupByKind, type LiveObject } from '../../installation/inventory/items.ts';
import { MARKS, type Mark } from '../../tracking/direction.ts';
import { finding } from '../codes.ts';
import type { Family } from './fingerprint.ts';
import { noteFamilies } from './side-effects.ts';
import { Trials } from './trials.ts';
import { isForeseen, isReactionAccepted, reacts, type Marking } from './verdicts.ts';
import { Watches, type MarkWrite } from './watches.ts';

/** Once for the id, and once for the label. */
const MOST_WRITES = 2;

export interface Tally {
  count: number;
  /** The objects that were left as they are, because of what their operator does or may do. */
  withheld: LiveObject[];
}

/** Stands between the steps and every write of marks, since an operator may answer one with more than metadata. */
export class Observer {
  /** By `keyOf`: what each custom object owned before this invocation's first write. It never leaves memory. */
  families?: Map<string, Family>;
  readonly #watches: Watches;
  readonly #trials: Trials;
  #resumed?: Promise<void>;

  constructor(private readonly marking: Marking) {
    this.#watches = new Watches(marking);
    this.#trials = new Trials(marking, this.#watches);
  }

  /** Whether an object has stayed unhealthy. */
  get halted(): boolean {
    return this.#watches.halted;
  }

  /** For the start of a step that writes many marks. */
  async begin(): Promise<void> {
    this.families ??= await noteFamilies(this.marking);
    await this.#finishWaits();
  }

  /** Finishes each wait that was broken off by a kill. */
  async #finishWaits(): Promise<void> {
    await this.#resume();
    await this.#trials.judgeAbandoned();
    await this.#watches.recover();
  }

  /** For when nothing more is to be written. */
  async end(): Promise<void> {
    await this.#finishWaits();
    for (const mark of MARKS) this.#trials.closeDoubts(mark);
  }

  /** Whether writing this object would show how its kind answers, which is not yet known. */
  wouldTry(item: LiveObject, mark: Mark): boolean {
    return this.#trials.isCandidate(item, mark);
  }

  /** Writes one of these objects of each kind that has not been tried, and no other. */
  async tryFirst(items: LiveObject[], how: MarkWrite): Promise<Map<LiveObject, boolean>> {
    await this.#resume();
    const tried = await this.#trials.tryKinds(items, how);
    if (!how.removal) this.#trials.closeDoubts(how.mark);
    const { reactions } = this.marking.record;
    for (const { ref } of items) {
      const verdict = reactions.verdictsOn(ref)[how.mark];
      if (verdict?.inherited) reactions.decide(how.mark, { ...verdict, inherited: undefined, removal: how.removal });
    }
    return tried;
  }

  /**
   * Writes one object of each custom kind, and looks at what it owns. Then it writes those that do not react, all at
   * once, and those whose reaction is accepted, one at a time. It shows its progress under the `label`.
   */
  async writeAll(items: LiveObject[], how: MarkWrite, label?: string): Promise<Tally> {
    const { session } = this.marking.installation;
    const watches = this.#watches;
    if (label) session.progress.begin('trying one object of each custom kind');
    const tried = await this.tryFirst(items, how);
    let count = [...tried.values()].filter(Boolean).length;
    const rest = items.filter((item) => !tried.has(item));
    const unseen = this.#reportUnseen(rest, how);
    const ways = { together: [] as LiveObject[], alone: [] as LiveObject[], withheld: [] as LiveObject[] };
    for (const item of rest) ways[unseen.has(item) ? 'withheld' : this.#wayFor(item, how)].push(item);

    await session.map(ways.together, async (item) => (await how.write(item)) && count++, label);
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
    const { marking } = this;
    const { record } = marking;
    if (isForeseen(marking, item, mark) || isReactionAccepted(record, item.ref)) {
      if (record.reactions.timesWritten(item.ref) < MOST_WRITES) return 'alone';
      if (removal) {
        record.note('marks', finding('written-twice', `${nameOf(item.ref)} keeps its tracking ${mark}.`, about(item)));
      }
      return 'withheld';
    }
    return reacts(record.reactions.verdictsOn(item.ref)[mark]) ? 'withheld' : 'together';
  }

  /** Reports the kinds that could not be tried, and returns their objects unless that is accepted. */
  #reportUnseen(items: LiveObject[], { mark }: MarkWrite): Set<LiveObject> {
    const { marking } = this;
    const { record, inventory } = marking;
    const unseen = new Set<LiveObject>();
    const blind = items.filter(
      (item) =>
        this.#trials.blindness(item) &&
        !record.reactions.verdictsOn(item.ref)[mark] &&
        !isForeseen(marking, item) &&
        !isReactionAccepted(record, item.ref),
    );
    for (const [kind, group] of groupByKind(blind)) {
      const all = inventory.items.filter(({ tracked, ref }) => tracked && kindName(ref) === kind);
      // It names the same object whichever are left to write, so that one `--accept` goes for both writes.
      const [first] = group as [LiveObject];
      const { ref } = all[0] ?? first;
      const because = this.#trials.blindness(first);
      const message = `What ${nameOf(ref)} and its like own cannot be seen, as ${because}. The apps have ${pluralise(all.length, 'object')} of the kind ${kind}.`;
      const found = finding('reaction-unobserved', message, { object: ref });
      record.note('marks', found);
      if (record.blockers([found]).length > 0) for (const item of group) unseen.add(item);
    }
    return unseen;
  }

  /** Takes over the tries that an earlier invocation did not live to judge, once. */
  #resume(): Promise<void> {
    return (this.#resumed ??= this.#watches.leftOver().then(
      (written) => this.#trials.adopt(written),
      (error: unknown) => {
        this.#resumed = undefined;
        throw error;
      },
    ));
  }
}
