import { preFlipEdit } from '../changes/marks.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { objectFinding } from '../inventory/object-finding.ts';
import { contextOf, targetOf } from '../inventory/objects.ts';
import { keyOf, nameOf } from '../kube/object.ts';
import type { Exemptions } from '../state/checkpoint.ts';
import { changedContent } from '../tracking/compare.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { markPatch } from '../tracking/patches.ts';

/** A webhook that is down for longer than this counts as a refusal. */
export const DRY_RUN = { dryRun: true, retryBudgetMs: 15_000, leastTries: 2 };

/** What admission has against an object's patches, and which of them the run leaves out if that is accepted. */
export interface Objection {
  finding: Finding;
  exempts?: keyof Exemptions;
}

/** What admission says to an object's stamp and to the removal of its label. Argo CD has no dry run for a spoke. */
export async function dryRunMarks(migration: Migration, item: LiveObject): Promise<Objection | undefined> {
  const { installation, record, inventory } = migration;
  const { controlPlane } = installation;
  const context = contextOf(controlPlane, item);
  if (context === undefined) return undefined;
  const name = nameOf(item.ref);
  const relabels = record.checkpoint.goal.method === 'annotation' && item.inGit;
  // One dry run of both changes answers for nearly every object. Only a refusal needs a second, to tell which it was.
  const whole = await tryPatch(migration, context, item, relabels);
  const outcome = whole.refusal && relabels ? await tryPatch(migration, context, item, false) : whole;
  if (outcome.refusal) {
    const finding = objectFinding(item, 'stamp-refused', `${name} cannot be patched. ${outcome.refusal}`);
    return { finding, exempts: 'marks' };
  }
  if (outcome.changes?.length) {
    const message = `Patching ${name} would also change ${listSome(outcome.changes)}.`;
    return { finding: objectFinding(item, 'stamp-mutated', message) };
  }
  // A chart most likely declares the shared key, which then stays.
  const labelStays = installation.settings.labelKey === SHARED_KEY && inventory.declared.get(keyOf(item.ref)) !== null;
  if (!whole.refusal || labelStays) return undefined;
  const finding = objectFinding(item, 'relabel-refused', `${name} cannot lose its label. ${whole.refusal}`);
  return { finding, exempts: 'relabel' };
}

async function tryPatch(
  migration: Pick<Migration, 'installation' | 'record'>,
  context: string,
  item: LiveObject,
  unlabel: boolean,
): Promise<{ refusal?: string; changes?: string[] }> {
  const { installation } = migration;
  const { session } = installation;
  const kube = session.ports.dryRun(context);
  const { labelKey } = installation.settings;
  try {
    return await session.retryOnConflict(async () => {
      const object = await kube.get(targetOf(item));
      const edit = object && preFlipEdit(migration, item, object);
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

export function isRefusal(error: unknown): error is RetrackError {
  const webhookDown = hasFault(error, 'transient') && error.message.includes('failed calling webhook');
  return webhookDown || hasFault(error, 'refused', 'forbidden');
}
