import { hasFault } from '../common/errors.ts';
import { keyOf, nameOf } from '../common/kube-object.ts';
import { groupBy } from '../common/values.ts';
import { about, type Finding } from '../findings/finding.ts';
import type { AppList } from '../installation/apps.ts';
import type { Installation } from '../installation/installation.ts';
import { factsOf, type Facts, type Inventory } from '../installation/inventory/inventory.ts';
import type { LiveObject } from '../installation/inventory/items.ts';
import { editMarks } from '../installation/inventory/objects.ts';
import { catchUp } from '../installation/inventory/scan.ts';
import { markEdit, missingMark, unmarked } from '../installation/inventory/work.ts';
import type { Mark } from '../tracking/direction.ts';
import { INSTALLATION_ID, TRACKING_ID } from '../tracking/id.ts';
import { finding } from './codes.ts';
import { stampRefused } from './dry-run.ts';
import { Observer, type Tally } from './reactions/observer.ts';
import { reactionFindings, type Marking, type MarksRecord } from './reactions/verdicts.ts';
import type { MarkWrite } from './reactions/watches.ts';
import { guardLabels } from './wiped-labels.ts';

/** How often an object is marked and read back before it counts as one that does not keep its mark. */
const ROUNDS = 4;

/** Writes the marks of one invocation. Each write goes through its observer, since an operator may answer it. */
export class Marker implements Marking {
  readonly observer = new Observer(this);
  /** When the apps are next looked at for deploys. */
  nextLookAt = 0;

  constructor(
    readonly installation: Installation,
    readonly inventory: Inventory,
    readonly record: MarksRecord,
    /** Whether an object may get the mark that it lacks at this point of the run, and what stands against it for good. */
    private readonly rules: {
      isDue(facts: Facts, item: LiveObject): boolean;
      contest(item: LiveObject): Finding | undefined;
    },
  ) {}

  /** What the marking has found that stops the run. */
  get blockers(): Finding[] {
    return this.record.blockers([...reactionFindings(this), ...this.record.under('marks')]);
  }

  /** By `keyOf`, the objects that do not keep their mark, unless the operator has accepted that. */
  get overwritten(): string[] {
    const found = this.record
      .under('marks')
      .filter((one) => one.code === 'id-overwritten' && !this.record.accepts(one));
    return found.flatMap(({ object }) => (object ? keyOf(object) : []));
  }

  /** Takes in what has been deployed since the last scan, and marks it. */
  async catchUpAndMark(list?: AppList): Promise<void> {
    await catchUp(this.installation, this.record.aim.goal, this.inventory, list);
    await this.markScanned();
  }

  /**
   * Marks every object of the latest scan that is due, and reads back until none is left or there is a blocker. An object
   * that is deployed meanwhile may be left, but only one that lost its mark every time with no deploy is reported.
   * Resolves with the number of patches.
   */
  async markScanned(): Promise<number> {
    const { installation, inventory, record } = this;
    const hopeless = new Set(this.overwritten);
    const occasion = ({ ref, app }: LiveObject): string => `${keyOf(ref)} ${app?.operation?.mark}`;
    const tries = new Map<string, number>();
    for (let round = 0, written = 0; ; round++) {
      await guardLabels(this);
      const facts = factsOf(this);
      const items = unmarked(facts).filter((item) => this.rules.isDue(facts, item) && !hopeless.has(keyOf(item.ref)));
      if (items.length === 0 || (round > 0 && this.blockers.length > 0)) return written;
      if (round === ROUNDS) {
        for (const item of items) if (tries.get(occasion(item)) === ROUNDS) this.#giveUp(item);
        return written;
      }
      for (const item of items) tries.set(occasion(item), (tries.get(occasion(item)) ?? 0) + 1);
      for (const [mark, some] of groupBy(byApp(items), (item) => missingMark(facts, item))) {
        const how = { mark, removal: false, write: (item: LiveObject) => this.#mark(facts, item, mark) };
        written += (await this.observer.writeAll(some, how, mark === 'id' ? 'objects stamped' : 'objects labelled'))
          .count;
      }
      await catchUp(installation, record.aim.goal, inventory);
    }
  }

  /** The write that sets a label to what Git declares, but only on an object that shows its id. */
  get relabelling(): MarkWrite {
    const { labelKey, goal, declared, exported } = factsOf(this);
    const write = async (item: LiveObject): Promise<boolean> => {
      const edit = { labelKey, label: declared.get(keyOf(item.ref)), keepLastApplied: exported.has(keyOf(item.ref)) };
      const written = await editMarks(this.installation, item, ({ metadata: { annotations = {} } }) => {
        const isStamped =
          item.id && annotations[TRACKING_ID] === item.id && annotations[INSTALLATION_ID] === goal.installationId;
        return isStamped ? edit : undefined;
      });
      const { [labelKey]: _, ...others } = item.labels;
      if (written) item.labels = edit.label ? { ...others, [labelKey]: edit.label } : others;
      return written;
    };
    return { mark: 'label', removal: true, write };
  }

  /** Takes the id off those of these objects that have their label back. */
  unstamp(items: LiveObject[]): Promise<Tally> {
    const { labelKey } = this.installation.settings;
    const write = async (item: LiveObject): Promise<boolean> => {
      const written = await editMarks(this.installation, item, ({ metadata }) =>
        metadata.labels?.[labelKey] === item.app?.instance ? { labelKey, id: null, installationId: null } : undefined,
      );
      if (written) item.id = undefined;
      return written;
    };
    return this.observer.writeAll(byApp(items), { mark: 'id', removal: true, write }, 'ids removed');
  }

  async #mark(facts: Facts, item: LiveObject, mark: Mark): Promise<boolean> {
    // Writing the right id would destroy the only proof that someone overwrites it.
    let [obstacle] = this.record.blockers([(mark === 'id' && this.rules.contest(item)) || []].flat());
    try {
      if (!obstacle) return await editMarks(this.installation, item, (object) => markEdit(facts, item, object));
    } catch (error) {
      // The gate could not try it: it is new, or reached through Argo CD. The run stops for it like for any blocker.
      if (!hasFault(error, 'refused')) throw error;
      obstacle = stampRefused(item, error.message);
    }
    this.record.exempt(item.ref);
    this.record.note('marks', obstacle);
    return false;
  }

  #giveUp(item: LiveObject): void {
    const culprit = item.idWriter ? `; ${item.idWriter} wrote it last` : '';
    const found = finding(
      'id-overwritten',
      `${nameOf(item.ref)} did not keep its mark in ${ROUNDS} tries${culprit}.`,
      about(item),
    );
    this.record.note('marks', found);
    if (this.record.accepts(found)) this.record.exempt(item.ref);
  }
}

/** Cluster by cluster, and one app's objects in a row, so that a proxy or a listing through Argo CD serves them all. */
function byApp(items: LiveObject[]): LiveObject[] {
  return items.toSorted(
    (one, other) =>
      one.ref.cluster.localeCompare(other.ref.cluster) || (one.app?.name ?? '').localeCompare(other.app?.name ?? ''),
  );
}
