import pLimit from 'p-limit';
import { keyOf, nameOf } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import { readApplication, toApp } from '../../installation/apps.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import { objectFinding, readObject } from '../../installation/inventory/objects.ts';
import type { Mark, Watch } from '../../state/reactions.ts';
import { readMarks } from '../../tracking/marks.ts';
import { readFamilies } from './families.ts';
import { healthLost, traceOf, type Family } from './fingerprint.ts';
import { isForeseen, isReactionAccepted, reactionsOf, settleMsOf } from './verdicts.ts';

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

  constructor(private readonly migration: Migration) {}

  get all(): Watch[] {
    return reactionsOf(this.migration.record).watches;
  }

  /** The caller saves the checkpoint before it writes. */
  async open(item: LiveObject, { mark, removal }: MarkWrite, family: Family, judged = false): Promise<Watch> {
    const was = await this.#marks(item, mark);
    const watch = { object: item.ref, mark, removal, was, before: traceOf(family), judged };
    this.all.push(watch);
    return watch;
  }

  /** Makes the write of a watch, and closes the watch if there was nothing to write. */
  async write(item: LiveObject, watch: Watch, how: MarkWrite): Promise<boolean> {
    // A patch whose answer was lost is found, on the next try, to be no longer needed.
    return this.#note(item, watch, (await how.write(item)) || (await this.#hasChanged(item, watch)));
  }

  close(watch: Watch): void {
    reactionsOf(this.migration.record).watches = this.all.filter((other) => other !== watch);
  }

  /** Notes that an object has been written. */
  count({ ref }: LiveObject): void {
    const { writes } = reactionsOf(this.migration.record);
    writes[keyOf(ref)] = (writes[keyOf(ref)] ?? 0) + 1;
  }

  timesWritten({ ref }: LiveObject): number {
    return reactionsOf(this.migration.record).writes[keyOf(ref)] ?? 0;
  }

  /** The watches of an earlier invocation whose write was made and not judged. Those that had no write are closed. */
  async leftOver(): Promise<Map<LiveObject, Watch>> {
    const unjudged = new Map<LiveObject, Watch>();
    for (const watch of this.all.filter((one) => !this.#writtenAt.has(one))) {
      const item = this.#itemOf(watch);
      if (!item) this.close(watch);
      else if (this.#note(item, watch, await this.#hasChanged(item, watch)) && !watch.judged) unjudged.set(item, watch);
    }
    return unjudged;
  }

  save(): Promise<void> {
    const { installation, record } = this.migration;
    return installation.session.save(record);
  }

  /** Waits until `--settle` has passed since the last of these was written. */
  async settle(watches: Watch[]): Promise<void> {
    const { session } = this.migration.installation;
    const { clock } = session.ports;
    const last = Math.max(0, ...watches.map((watch) => this.#writtenAt.get(watch) ?? 0));
    const left = last + settleMsOf(this.migration.record) - clock.now();
    if (left > 0) await clock.sleep(left, session.signal);
  }

  /** Writes an object that reacts, once every other has recovered, and waits for it. Undefined if it was not its turn. */
  writeAlone(item: LiveObject, how: MarkWrite): Promise<boolean | undefined> {
    return this.#inTurn(async () => {
      await this.#awaitHealth();
      if (this.halted) return undefined;
      const before = await this.#health(item);
      if (!before) return false;
      const watch = await this.open(item, how, before, true);
      await this.save();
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
    const { migration } = this;
    const { installation, record } = migration;
    for (const watch of this.all.filter(({ judged }) => judged)) {
      const item = this.#itemOf(watch);
      if (this.halted) return;
      if (item && !isForeseen(migration, item) && !isReactionAccepted(record, item.ref)) continue;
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
        record.add('stamp', objectFinding(item, 'stayed-unhealthy', message));
        if (!waived) this.halted = true;
      }
      if (!this.halted) this.close(watch);
    }
  }

  /** The object's family, or where that cannot be read, its app as Argo CD judges it. */
  async #health(item: LiveObject): Promise<Family | undefined> {
    const { controlPlane } = this.migration.installation;
    const reading = (await readFamilies(this.migration, [item], 'pods')).get(item);
    if (reading?.is === 'known') return reading.value;
    const application = item.app && (await readApplication(controlPlane, item.app));
    const unwell = !application || !toApp(controlPlane, application).healthy;
    return { owner: { name: `the app ${item.app?.name}`, uid: '', version: '', unwell }, owned: [] };
  }

  #itemOf({ object }: Watch): LiveObject | undefined {
    const key = keyOf(object);
    return this.migration.inventory.items.find(({ ref }) => ref.name === object.name && keyOf(ref) === key);
  }

  #note(item: LiveObject, watch: Watch, written: boolean): boolean {
    if (!written) return (this.close(watch), false);
    if (!watch.counted) this.count(item);
    watch.counted = true;
    this.#writtenAt.set(watch, this.migration.installation.session.ports.clock.now());
    return true;
  }

  async #hasChanged(item: LiveObject, { mark, was }: Watch): Promise<boolean> {
    const now = await this.#marks(item, mark);
    return now !== undefined && now !== was;
  }

  async #marks(item: LiveObject, mark: Mark): Promise<string | undefined> {
    const { installation } = this.migration;
    const { labelKey } = installation.settings;
    const object = await readObject(installation, item);
    if (!object) return undefined;
    const { id, installationId, wipePending, labels } = readMarks(item.ref.cluster, object, labelKey);
    return JSON.stringify(mark === 'id' ? [id, installationId, wipePending] : [labels[labelKey]]);
  }
}
