import { relabelRefused } from '../audit/review.ts';
import type { Kube } from '../cluster/ports.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import { keyOf, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { targetOf, type LiveObject } from '../installation/inventory/items.ts';
import { objectFinding, reachOf } from '../installation/inventory/objects.ts';
import { markEdit } from '../marks/marks.ts';
import type { Exemptions } from '../state/checkpoint.ts';
import { changedContent } from '../tracking/difference.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { markPatch } from '../tracking/patches.ts';

/** A webhook that is down for longer than this counts as a refusal. */
const DRY_RUN = { dryRun: true, retryBudgetMs: 15_000, leastTries: 2 };

/** What admission has against an object's patches, and which of them the run leaves out if that is accepted. */
interface Objection {
  finding: Finding;
  exempts?: keyof Exemptions;
}

/** Tries the writes to come as dry runs, notes the objects that have to be left out, and resolves with the objections. */
export async function dryRun(migration: Migration, items: LiveObject[]): Promise<Finding[]> {
  const { installation, record } = migration;
  const found = new Map<LiveObject, Objection | undefined>(items.map((item) => [item, undefined]));
  await installation.session.forEach(
    items,
    async (item) => found.set(item, await dryRunMarks(migration, item)),
    'patches tried',
  );
  for (const [{ ref }, objection] of found) {
    if (objection?.exempts) record.exemptions[objection.exempts].push(keyOf(ref));
  }
  return [...found.values()].flatMap((one) => one?.finding ?? []);
}

/** What admission says to an object's stamp and to the removal of its label. Argo CD has no dry run for a spoke. */
async function dryRunMarks(migration: Migration, item: LiveObject): Promise<Objection | undefined> {
  const { installation, record, inventory } = migration;
  const kube = reachOf(installation, item.ref.cluster).api?.dryRun;
  if (!kube) return undefined;
  const name = nameOf(item.ref);
  const relabels = record.checkpoint.goal.method === 'annotation' && item.inGit;
  // One dry run of both changes answers for nearly every object. Only a refusal needs a second, to tell which it was.
  const whole = await tryPatch(migration, kube, item, relabels);
  const outcome = whole.refusal && relabels ? await tryPatch(migration, kube, item, false) : whole;
  if (outcome.refusal) {
    const finding = objectFinding(item, 'stamp-refused', `${name} cannot be patched. ${outcome.refusal}`);
    return { finding, exempts: 'marks' };
  }
  if (outcome.changes?.length) {
    const message = `Patching ${name} would also change ${listSome(outcome.changes)}.`;
    return { finding: objectFinding(item, 'stamp-mutated', message) };
  }
  if (!whole.refusal) return undefined;
  // A chart most likely declares the shared key, which then stays. Only the review can see that.
  if (installation.settings.labelKey === SHARED_KEY && inventory.declared.get(keyOf(item.ref)) !== null) {
    (record.checkpoint.labelsNeeded ??= {})[keyOf(item.ref)] = whole.refusal;
    return undefined;
  }
  return { finding: relabelRefused(item, whole.refusal), exempts: 'relabel' };
}

async function tryPatch(
  migration: Run,
  kube: Kube,
  item: LiveObject,
  unlabel: boolean,
): Promise<{ refusal?: string; changes?: string[] }> {
  const { installation } = migration;
  const { session } = installation;
  const { labelKey } = installation.settings;
  try {
    return await session.retryOnConflict(async () => {
      const object = await kube.get(targetOf(item));
      const edit = object && markEdit(migration, item, object);
      const patch = edit && markPatch(object, unlabel ? { ...edit, label: null } : edit);
      if (!patch) return {};
      const result = await kube.patch(targetOf(item), patch, DRY_RUN);
      if (markPatch(result, { ...edit, keepLastApplied: true })) {
        return { refusal: 'A webhook takes the mark off again.' };
      }
      return {
        changes: changedContent(object, result, labelKey).map((path) => path.join('.')),
      };
    });
  } catch (error) {
    if (hasFault(error, 'missing')) return {};
    if (!isRefusal(error)) throw error;
    return { refusal: error.message };
  }
}

function isRefusal(error: unknown): error is RetrackError {
  const webhookDown = hasFault(error, 'transient') && error.message.includes('failed calling webhook');
  return webhookDown || hasFault(error, 'refused', 'forbidden');
}
