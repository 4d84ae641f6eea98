import pLimit from 'p-limit';
import { keyOf, nameOf } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import { about } from '../../findings/finding.ts';
import { readApp } from '../../installation/apps.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import { readObject } from '../../installation/inventory/objects.ts';
import type { ReactionLog, Watch } from '../../state/reactions.ts';
import type { Mark } from '../../tracking/direction.ts';
import { readMarks } from '../../tracking/marks.ts';
import { finding } from '../codes.ts';
import { readFamilies } from './families.ts';
import { healthLost, traceOf, type Family } from './fingerprint.ts';
import { isForeseen, isReactionAccepted, settleMsOf, type Marking } from './verdicts.ts';

/** One sort of write, to be made on many objects. */
export interface MarkWrite {
  mark: Mark;
  /** It takes off the mark that Argo CD no longer goes by, so the run can do without it. */
  removal: boolean;
  /** Resolves with whether it wrote. */
  write(item: LiveObject): Promise<boolean>;
}

/**
 * The writes whose effects are awaited. Each is in the checkpoint before it is made, so that a kill cannot make it pass
 * for one that had no effect.
 */
export class Watches {
  /** An object has stayed unhealthy, so no other that reacts may be written. */
  halted = false;
  readonly #inTurn = pLimit(1);
  readonly #writtenAt = new WeakMap<Watch, number>();

  constructor(private readonly marking: Marking) {}

  get #log(): ReactionLog {
    return this.marking.record.reactions;
  }

  /** The caller saves the checkpoint before it writes. */
  async open(item: LiveObject, { mark, removal }: MarkWrite, family: Family, more: Partial<Watch>): Promise<Watch> {
    const was = await this.#marks(item, mark);
    return this.#log.open({ object: item.ref, mark, removal, was, before: traceOf(family), ...more });
  }

  /** Makes the write of a watch, and closes the watch if there was nothing to write. */
  async write(item: LiveObject, watch: Watch, how: MarkWrite): Promise<boolean> {
    // A patch whose answer was lost is found, on the next try, to be no longer needed.
    return this.#note(watch, (await how.write(item)) || (await this.#hasChanged(item, watch)));
  }

  /** The watches of an earlier invocation whose write was made and not judged. Those that had no write are closed. */
  async leftOver(): Promise<Map<LiveObject, Watch>> {
    const unjudged = new Map<LiveObject, Watch>();
    for (const watch of this.#log.stored.watches.filter((one) => !this.#writtenAt.has(one))) {
      const item = this.#itemOf(watch);
      if (!item) this.#log.close(watch);
      else if (this.#note(watch, await this.#hasChanged(item, watch)) && !watch.judged) unjudged.set(item, watch);
    }
    return unjudged;
  }

  /** Waits until `--settle` has passed since the last of these was written. */
  async settle(watches: Watch[]): Promise<void> {
    const { session } = this.marking.installation;
    const last = Math.max(0, ...watches.map((watch) => this.#writtenAt.get(watch) ?? 0));
    const left = last + settleMsOf(this.marking.record) - session.now();
    if (left > 0) await session.sleep(left);
  }

  /** Writes an object that reacts, once every other has recovered, and waits for it. Undefined if it was not its turn. */
  writeAlone(item: LiveObject, how: MarkWrite): Promise<boolean | undefined> {
    return this.#inTurn(async () => {
      await this.#awaitHealth();
      if (this.halted) return undefined;
      const before = await this.#health(item);
      if (!before) return false;
      const watch = await this.open(item, how, before, { judged: true });
      await this.marking.record.save();
      if (!(await this.write(item, watch, how))) return false;
      await this.#awaitHealth();
      return true;
    });
  }

  /** Waits until each object whose reaction is accepted is as healthy as it was. */
  recover(): Promise<void> {
    return this.#inTurn(() => this.#awaitHealth());
  }

  async #awaitHealth(): Promise<void> {
    const { marking } = this;
    const { installation, record } = marking;
    for (const watch of this.#log.stored.watches.filter(({ judged }) => judged)) {
      const item = this.#itemOf(watch);
      if (this.halted) return;
      if (item && !isForeseen(marking, item) && !isReactionAccepted(record, item.ref)) continue;
      await this.settle([watch]);
      let lost: string[] = [];
      const recovered = async (): Promise<true | undefined> => {
        const now = item && (await this.#health(item));
        lost = now ? healthLost(watch.before, now) : [];
        return lost.length === 0 || undefined;
      };
      const waived = record.accepts({ code: 'stayed-unhealthy', object: watch.object, app: item?.app?.name });
      if (!(await installation.session.poll(recovered, waived ? 0 : undefined)) && item) {
        const message = `${nameOf(item.ref)} is less healthy than before it was written: ${listSome(lost)}.`;
        record.note('marks', finding('stayed-unhealthy', message, about(item)));
        if (!waived) this.halted = true;
      }
      if (!this.halted) this.#log.close(watch);
    }
  }

  /** The object's family, or where that cannot be read, its app as Argo CD judges it. */
  async #health(item: LiveObject): Promise<Family | undefined> {
    const reading = (await readFamilies(this.marking, [item], 'pods')).get(item);
    if (reading?.is === 'known') return reading.value;
    const unwell = !(item.app && (await readApp(this.marking.installation, item.app))?.healthy);
    return { owner: { name: `the app ${item.app?.name}`, uid: '', version: '', unwell }, owned: [] };
  }

  #itemOf({ object }: Watch): LiveObject | undefined {
    const key = keyOf(object);
    return this.marking.inventory.items.find(({ ref }) => ref.name === object.name && keyOf(ref) === key);
  }

  #note(watch: Watch, written: boolean): boolean {
    if (!written) return (this.#log.close(watch), false);
    this.#log.noteWritten(watch);
    this.#writtenAt.set(watch, this.marking.installation.session.now());
    return true;
  }

  async #hasChanged(item: LiveObject, { mark, was }: Watch): Promise<boolean> {
    const now = await this.#marks(item, mark);
    return now !== undefined && now !== was;
  }

  async #marks(item: LiveObject, mark: Mark): Promise<string | undefined> {
    const { installation } = this.marking;
    const { labelKey } = installation.settings;
    const object = await readObject(installation, item);
    if (!object) return undefined;
    const { id, installationId, wipePending, labels } = readMarks(item.ref.cluster, object, labelKey);
    return JSON.stringify(mark === 'id' ? [id, installationId, wipePending] : [labels[labelKey]]);
  }
}
