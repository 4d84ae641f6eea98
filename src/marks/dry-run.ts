import { hasFault, type RetrackError } from '../common/errors.ts';
import { keyOf, nameOf } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { about, type Finding } from '../findings/finding.ts';
import type { Installation } from '../installation/installation.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { targetOf, type LiveObject } from '../installation/inventory/items.ts';
import { reachOf } from '../installation/inventory/objects.ts';
import { markEdit } from '../installation/inventory/work.ts';
import type { Exemptions } from '../state/checkpoint.ts';
import type { Aim } from '../state/record.ts';
import { changedContent } from '../tracking/difference.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { slimReading } from '../tracking/marks.ts';
import { markPatch } from '../tracking/patches.ts';
import { finding } from './codes.ts';

/** A webhook that is down for longer than this counts as a refusal. */
const DRY_RUN = { dryRun: true, retryBudgetMs: 15_000, leastTries: 2 };

/** What admission has against the writes to come, and what follows from that for the run. */
export interface Objections extends Pick<Aim, 'exemptions' | 'labelsNeeded'> {
  findings: Finding[];
}

export const stampRefused = (item: LiveObject, refusal: string): Finding =>
  finding('stamp-refused', `${nameOf(item.ref)} cannot be patched. ${refusal}`, about(item));

export const relabelRefused = (item: LiveObject, refusal: string): Finding =>
  finding('relabel-refused', `${nameOf(item.ref)} cannot lose its label. ${refusal}`, about(item));

/** Tries each object's stamp and the removal of its label as dry runs. Argo CD has none for a spoke that only it reaches. */
export async function dryRun(installation: Installation, facts: Facts, items: LiveObject[]): Promise<Objections> {
  const exemptions: Exemptions = { marks: [], relabel: [] };
  let labelsNeeded: Objections['labelsNeeded'];
  const objectionTo = async (item: LiveObject): Promise<Finding | undefined> => {
    const key = keyOf(item.ref);
    const relabels = facts.goal.method === 'annotation' && item.inGit;
    // One dry run of both changes answers for nearly every object. Only a refusal needs a second, to tell which it was.
    const whole = await tryPatch(installation, facts, item, relabels);
    const { refusal, changes = [] } =
      whole.refusal && relabels ? await tryPatch(installation, facts, item, false) : whole;
    if (refusal) {
      exemptions.marks.push(key);
      return stampRefused(item, refusal);
    }
    const mutation = `Patching ${nameOf(item.ref)} would also change ${listSome(changes)}.`;
    if (changes.length > 0) return finding('stamp-mutated', mutation, about(item));
    if (!whole.refusal) return undefined;
    // A chart most likely declares the shared key, which then stays. Only the review can see that.
    if (facts.labelKey === SHARED_KEY && facts.declared.get(key) !== null) {
      return void ((labelsNeeded ??= {})[key] = whole.refusal);
    }
    exemptions.relabel.push(key);
    return relabelRefused(item, whole.refusal);
  };
  const findings = await installation.session.map(items, objectionTo, 'patches tried');
  return { findings: findings.filter((found) => found !== undefined), exemptions, labelsNeeded };
}

async function tryPatch(
  installation: Installation,
  facts: Facts,
  item: LiveObject,
  unlabel: boolean,
): Promise<{ refusal?: string; changes?: string[] }> {
  const kube = reachOf(installation, item.ref.cluster).api?.dryRun;
  if (!kube) return {};
  try {
    return await installation.session.retryOnConflict(async () => {
      const object = await kube.get(targetOf(item));
      // The stamp can then patch without reading. It meets a conflict, and reads, if the object has changed since.
      // A rehearsal reads the real cluster here, but stamps its copy.
      if (object && !installation.session.options.rehearsing) item.reading = slimReading(object);
      const edit = object && markEdit(facts, item, object);
      const patch = edit && markPatch(object, unlabel ? { ...edit, label: null } : edit);
      if (!patch) return {};
      const result = await kube.patch(targetOf(item), patch, DRY_RUN);
      if (markPatch(result, { ...edit, keepLastApplied: true })) {
        return { refusal: 'A webhook takes the mark off again.' };
      }
      return { changes: changedContent(object, result, facts.labelKey).map((path) => path.join('.')) };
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
