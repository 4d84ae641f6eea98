import { isCustom, keyOf, kindName } from '../../common/kube-object.ts';
import type { Reading } from '../../common/reading.ts';
import { groupByKind, type LiveObject } from '../../installation/inventory/items.ts';
import { reachOf } from '../../installation/inventory/objects.ts';
import { mayOwn } from '../../installation/inventory/owners.ts';
import type { Verdict, Watch } from '../../state/reactions.ts';
import type { Mark } from '../../tracking/direction.ts';
import { mayHaveLoose, ONLY_ARGO, readFamilies } from './families.ts';
import {
  changeOf,
  changesIn,
  describeChange,
  isOfRollout,
  losesData,
  sortOfChange,
  type Change,
  type Family,
} from './fingerprint.ts';
import { isForeseen, isReactionAccepted, settleMsOf, type Marking } from './verdicts.ts';
import type { MarkWrite, Watches } from './watches.ts';

interface Seen {
  item: LiveObject;
  before: Family;
}

/** An object that is written first, and another of its kind that is not, to show what happens anyway. */
interface Trial extends Seen {
  watch: Watch;
  control?: Seen;
}

/** Tries a write on one object of each custom kind, and records the verdict. Concurrent callers share each try. */
export class Trials {
  /** By kind. */
  readonly #underWay = new Map<string, Promise<void>>();
  /** By `keyOf`: why what an object owns cannot be seen, or null if it was seen to own nothing. */
  readonly #unfit = new Map<string, string | null>();
  /** The kinds and marks of which one try was spoilt by a deploy or a rollout. */
  readonly #spoilt = new Set<string>();
  /** Written and not yet judged. One stays here if its wait is broken off. */
  readonly #pending = new Set<Trial>();
  readonly #byKind = new WeakMap<LiveObject[], Map<string, LiveObject[]>>();

  constructor(
    private readonly marking: Marking,
    private readonly watches: Watches,
  ) {}

  /** Resolves with the objects that it has tried, and whether each was written. */
  async tryKinds(items: LiveObject[], how: MarkWrite): Promise<Map<LiveObject, boolean>> {
    const tried = new Map<LiveObject, boolean>();
    for (;;) {
      while (this.#abandoned().length > 0) await this.judgeAbandoned();
      const open = groupByKind(items.filter((item) => !tried.has(item) && this.isCandidate(item, how.mark)));
      const theirs = [...groupByKind(items).keys()].flatMap((kind) => this.#underWay.get(kind) ?? []);
      for (const kind of this.#underWay.keys()) open.delete(kind);
      if (open.size === 0 && theirs.length === 0) return tried;
      await this.#share([...open.keys()], this.#round([...open.values()], how, tried));
      // A failure is for the caller whose try it was.
      await Promise.allSettled(theirs);
    }
  }

  judgeAbandoned(): Promise<void> {
    const trials = this.#abandoned();
    const kinds = trials.map(({ item }) => kindName(item.ref));
    return this.#share(kinds, this.#judgeAll(trials));
  }

  #abandoned(): Trial[] {
    return [...this.#pending].filter(({ item }) => !this.#underWay.has(kindName(item.ref)));
  }

  #share(kinds: string[], work: Promise<void>): Promise<void> {
    const shared = work.finally(() => kinds.forEach((kind) => this.#underWay.delete(kind)));
    for (const kind of kinds) this.#underWay.set(kind, shared);
    return shared;
  }

  isCandidate(item: LiveObject, mark: Mark): boolean {
    const { record } = this.marking;
    return this.#canShow(item) && !record.reactions.verdictsOn(item.ref)[mark] && !isReactionAccepted(record, item.ref);
  }

  /** Why nothing is known of what an object owns, if that is so. */
  blindness(item: LiveObject): string | undefined {
    const { inventory } = this.marking;
    if (this.#isReached(item) || !isCustom(item.ref)) return this.#unfit.get(keyOf(item.ref)) ?? undefined;
    // A kind that owns nothing where it can be seen is taken to own nothing elsewhere.
    const reached = this.#ofKind(item).filter((other) => this.#isReached(other));
    return reached.length > 0 && !reached.some((other) => mayOwn(inventory, other, true)) ? undefined : ONLY_ARGO;
  }

  /** Takes over the tries that an earlier invocation did not live to judge. */
  adopt(written: Map<LiveObject, Watch>): void {
    for (const [item, watch] of written) this.#pending.add({ item, watch, before: watch.before });
  }

  /** With no other object to try, a write that may have led to a change counts as one that has. */
  closeDoubts(mark: Mark): void {
    const { reactions } = this.marking.record;
    for (const doubt of Object.values(reactions.stored.doubts)) {
      const isDue = reactions.doubtOn(doubt.object, mark) === doubt && !this.#underWay.has(kindName(doubt.object));
      if (isDue) reactions.decide(mark, doubt);
    }
  }

  async #round(groups: LiveObject[][], how: MarkWrite, tried: Map<LiveObject, boolean>): Promise<void> {
    const { watches } = this;
    const { session } = this.marking.installation;
    const chosen = await this.#choose(groups);
    if (chosen.length === 0) return;
    const later = await this.#watchAWhile(chosen);
    const trials = await Promise.all(
      chosen.map(async (one) => {
        const reading = later.get(one.item);
        const before = (reading?.is === 'known' && reading.value) || one.before;
        const noise = changesOf(one, reading).map(sortOfChange);
        return { ...one, before, watch: await watches.open(one.item, how, before, { noise }) };
      }),
    );
    await this.marking.record.save();
    await session.map(trials, async (trial) => {
      tried.set(trial.item, await watches.write(trial.item, trial.watch, how));
      if (tried.get(trial.item)) this.#pending.add(trial);
    });
    await this.#judgeAll(trials.filter((trial) => this.#pending.has(trial)));
  }

  /** What an object does for as long before its write as after it, such as starting Jobs, is no reaction. */
  async #watchAWhile(chosen: Seen[]): ReturnType<typeof readFamilies> {
    const { installation, record } = this.marking;
    const items = chosen.flatMap(({ item, before }) => (before.owned.some(({ loose }) => !loose) ? item : []));
    if (items.length > 0) await installation.session.sleep(settleMsOf(record));
    return readFamilies(this.marking, items, 'pods');
  }

  /** From each group, the first that owns something. The choice rests only on what a snapshot keeps too. */
  async #choose(groups: LiveObject[][]): Promise<Omit<Trial, 'watch'>[]> {
    const chosen: Omit<Trial, 'watch'>[] = [];
    const rank = ({ app }: LiveObject): number => Number(!app?.healthy) + Number(app?.busy ?? false);
    let open = groups.map((group) => group.toSorted((one, other) => rank(one) - rank(other)));
    for (let size = 1; open.length > 0; size *= 8) {
      const batches = open.map((group) => ({ few: group.slice(0, size), control: this.#controlFor(group, size) }));
      const wanted = batches.flatMap(({ few, control }) => few.concat(control ?? []));
      const families = await readFamilies(this.marking, wanted, 'pods');
      const seen = (item: LiveObject | undefined): Seen | undefined => {
        const reading = item && families.get(item);
        if (!item || !reading) return undefined;
        const before = reading.is === 'known' && reading.value;
        if (before && (before.owned.length > 0 || mayHaveLoose(this.marking, item))) return { item, before };
        this.#unfit.set(keyOf(item.ref), reading.is === 'known' ? null : reading.because);
        return undefined;
      };
      const found = batches.map(({ few, control }) => [...few, control].flatMap((item) => seen(item) ?? []));
      open = open.flatMap((group, index) => {
        const [trial, control] = found[index] ?? [];
        if (!trial || !group.includes(trial.item)) return group.length > size ? [group.slice(size)] : [];
        chosen.push({ ...trial, control });
        return [];
      });
    }
    return chosen;
  }

  /** One that was written before may still be reacting to that. */
  #controlFor(group: LiveObject[], size: number): LiveObject | undefined {
    const { reactions } = this.marking.record;
    const taken = new Set(group.slice(0, size).map(({ ref }) => keyOf(ref)));
    return [...group, ...(group[0] ? this.#ofKind(group[0]) : [])].find(
      (item) => !taken.has(keyOf(item.ref)) && this.#canShow(item) && reactions.timesWritten(item.ref) === 0,
    );
  }

  async #judgeAll(trials: Trial[]): Promise<void> {
    if (trials.length === 0) return;
    const { record } = this.marking;
    await this.watches.settle(trials.map(({ watch }) => watch));
    const watched = trials.flatMap(({ item, control }) => (control ? [item, control.item] : item));
    const families = await readFamilies(this.marking, watched, 'pods');
    for (const trial of trials) {
      this.#pending.delete(trial);
      record.reactions.noteJudged(trial.watch);
      if (!this.#judge(trial, families)) record.reactions.close(trial.watch);
    }
    await record.save();
  }

  /** Returns whether the object has reacted. A try that shows neither that nor the opposite is made once more. */
  #judge({ item, before, watch, control }: Trial, families: Map<LiveObject, Reading<Family | undefined>>): boolean {
    const { reactions } = this.marking.record;
    const { mark, removal } = watch;
    const key = `${kindName(item.ref)} ${mark}`;
    if (reactions.verdictsOn(item.ref)[mark]) return false;
    const verdict = (changes: Change[]): Verdict => ({
      object: item.ref,
      removal,
      changes: changes.map(describeChange),
      lostData: changes.some(losesData),
    });
    const decide = (changes: Change[], noise?: string[]): boolean => {
      reactions.decide(mark, { ...verdict(changes), noise });
      return changes.length > 0;
    };
    const doubt = (changes: Change[]): boolean => {
      if (reactions.doubtOn(item.ref, mark)) return decide(changes);
      reactions.doubt(mark, verdict(changes));
      return false;
    };
    const reading = families.get(item);
    if (reading?.is !== 'known') {
      return doubt([{ name: 'what it owns', what: 'unread', remark: `, as ${reading?.because}` }]);
    }
    const after = reading.value;
    if (!after || after.owner.uid !== before.owner.uid) return false;

    const all = changesIn(before, after);
    const anyway = control ? changesOf(control, families.get(control.item)) : [];
    const noise = new Set(anyway.filter(({ name }) => !all.some((own) => own.name === name)).map(sortOfChange));
    for (const sort of watch.noise ?? []) noise.add(sort);
    const changes = all.filter((change) => !noise.has(sortOfChange(change)));
    if (changes.length === 0) return decide([], [...noise]);
    const sure = changes.filter(({ unsure }) => !unsure);
    if (sure.length === 0) {
      return doubt(changes.map((change) => ({ ...change, remark: ' (its content could not be compared)' })));
    }
    const edit = changeOf(before.owner, after.owner);
    const explained = (edit && !edit.unsure) || (before.owner.unwell && sure.every(isOfRollout));
    if (!explained || this.#spoilt.has(key)) return decide(sure);
    this.#spoilt.add(key);
    return false;
  }

  #canShow(item: LiveObject): boolean {
    const { marking } = this;
    return (
      (mayOwn(marking.inventory, item, true) || mayHaveLoose(marking, item)) &&
      this.#isReached(item) &&
      !isForeseen(marking, item) &&
      !this.#unfit.has(keyOf(item.ref))
    );
  }

  #isReached(item: LiveObject): boolean {
    return reachOf(this.marking.installation, item.ref.cluster).api !== undefined;
  }

  #ofKind({ ref }: LiveObject): LiveObject[] {
    const { items } = this.marking.inventory;
    if (!this.#byKind.has(items)) this.#byKind.set(items, groupByKind(items.filter(({ tracked }) => tracked)));
    return this.#byKind.get(items)?.get(kindName(ref)) ?? [];
  }
}

/** What has changed under an object that nobody has edited. */
function changesOf({ before }: Seen, reading: Reading<Family | undefined> | undefined): Change[] {
  const after = reading?.is === 'known' ? reading.value : undefined;
  return after?.owner.uid === before.owner.uid && !changeOf(before.owner, after.owner) ? changesIn(before, after) : [];
}
