import { hasFault } from '../common/errors.ts';
import { keyOf, nameOf, type StringMap } from '../common/kube-object.ts';
import { compareText, listSome } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { about, type Finding } from '../findings/finding.ts';
import type { AppList } from '../installation/apps.ts';
import type { Installation } from '../installation/installation.ts';
import { catchUp, factsOf, type Facts, type Inventory } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { editMarks } from '../installation/inventory/objects.ts';
import { markEdit, missingMark, unmarked } from '../installation/inventory/work.ts';
import type { Mark } from '../tracking/direction.ts';
import { INSTALLATION_ID, TRACKING_ID } from '../tracking/id.ts';
import { otherLabels } from '../tracking/marks.ts';
import { finding } from './codes.ts';
import { stampRefused } from './dry-run.ts';
import { Observer, type Tally } from './reactions/observer.ts';
import { reactionFindings, type Marking, type MarksRecord } from './reactions/verdicts.ts';
import type { MarkWrite } from './reactions/watches.ts';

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
    await catchUp(this, list);
    await this.markScanned();
  }

  /**
   * Marks every object of the latest scan that is due, and reads back until none is left or there is a blocker. An object
   * that is deployed meanwhile may be left, but only one that lost its mark every time with no deploy is reported.
   * Resolves with the number of patches.
   */
  async markScanned(): Promise<number> {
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
      await catchUp(this);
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
    const message = `${nameOf(item.ref)} did not keep its mark in ${ROUNDS} tries${culprit}.`;
    const found = finding('id-overwritten', message, about(item));
    this.record.note('marks', found);
    if (this.record.accepts(found)) this.record.exempt(item.ref);
  }
}

/** Cluster by cluster, and one app's objects in a row, so that a proxy or a listing through Argo CD serves them all. */
function byApp(items: LiveObject[]): LiveObject[] {
  const place = ({ ref, app }: LiveObject): string => `${ref.cluster}\n${app?.name}`;
  return items.toSorted((one, other) => compareText(place(one), place(other)));
}

/**
 * A deploy just before the flip arms a label wipe again, and one just after can set it off before we have defused it.
 * So from the stamp to the end of the review, the checkpoint has the labels of each object that Git gives none. This
 * notes them from the latest scan, and puts them back on an object that has lost them all, the tracking label included.
 */
export async function guardLabels(marking: Marking): Promise<void> {
  const { installation, record, inventory } = marking;
  const { session, settings } = installation;
  const earlier = record.aim.remembered;
  if (!earlier) return;

  const remembered: typeof earlier = {};
  const wiped = new Map<LiveObject, StringMap>();
  for (const item of trackedItems(inventory).filter(({ appliedBare }) => appliedBare)) {
    const before = earlier[keyOf(item.ref)];
    const lost = before?.uid === item.uid ? (before?.labels ?? {}) : {};
    const keys = Object.keys(lost);
    if (keys.length > 0 && [settings.labelKey, ...keys].every((key) => !(key in item.labels))) wiped.set(item, lost);
    const present = otherLabels(item, settings.labelKey).map((key) => [key, item.labels[key] ?? ''] as const);
    const labels = { ...wiped.get(item), ...Object.fromEntries(present) };
    if (Object.keys(labels).length > 0) remembered[keyOf(item.ref)] = { uid: item.uid, labels };
  }
  await record.remember(remembered);
  // Where the operator has accepted what `labels: null` does, the wipe is meant, and the labels stay off.
  const isMeant = ({ appliedNull, app, ref }: LiveObject): boolean =>
    appliedNull &&
    settings.method === 'annotation' &&
    record.aim.accepts({ code: 'wipe-not-defused', app: app?.name, object: ref });
  await session.map(
    [...wiped].filter(([item]) => !isMeant(item)),
    ([item, labels]) => putBack(marking, item, labels),
  );
}

async function putBack({ installation, record }: Marking, item: LiveObject, labels: StringMap): Promise<void> {
  const { labelKey } = installation.settings;
  if (!(await editMarks(installation, item, () => ({ labelKey, missingLabels: labels })))) return;
  item.labels = { ...labels, ...item.labels };
  const message = `A sync removed ${listSome(Object.keys(labels))} from ${nameOf(item.ref)}, and the run has put that back.`;
  record.note('events', finding('labels-put-back', message, about(item)));
}
