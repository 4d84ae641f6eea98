import { commandLine } from '../../cluster/commands.ts';
import { nameOf } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { KEEP_LABEL } from '../../findings/codes/entry.ts';
import { withoutKeeping } from '../../findings/codes/selectors.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import { SHARED_KEY } from '../../tracking/id.ts';
import { needsFlip } from '../../tracking/settings.ts';
import { changesIfKept, isHydrated, verdictsAfter, type ItemChange } from '../label-changes.ts';
import type { SelectorVerdict } from './simulate.ts';
import { listOf } from './wording.ts';

/** Takes the advice to keep the label out of these findings, unless following it would leave every selector as it is. */
export function fitFixes(migration: Migration, findings: Finding[]): Finding[] {
  if (!findings.some(({ curedByLabel }) => curedByLabel) || keepingHelps(migration)) return findings;
  return findings.map(({ curedByLabel, ...found }) => ({ ...found, fix: withoutKeeping(found.fix) }));
}

/** Once Git's values are in place, annotation+label overwrites them, which may break other selectors. */
function keepingHelps(migration: Migration): boolean {
  if (migration.record.checkpoint.goal.method !== 'annotation') return false;
  const changes = changesIfKept(migration);
  return changes.length === 0 || verdictsAfter(migration, changes).every(({ verdict }) => verdict === 'safe');
}

/** The ways to clear a blocker on a selector that matches these changing objects differently. */
export function fixOfBlocker(
  { installation, record, inventory }: Migration,
  code: string,
  verdict: SelectorVerdict,
  changes: ItemChange[],
): string {
  const { settings } = installation;
  const { goal } = record.checkpoint;
  const key = settings.labelKey;
  const objects = listOf(changes.map(({ ref }) => ref));
  const accept = `\`${commandLine(['--accept', `${code}=${nameOf(verdict.holder)}`])}\``;
  const ways = [KEEP_LABEL];

  if (!verdict.immutable) {
    ways.push(
      `In Git, give a label of your own to all that it must match or keep out, such as ${objects}. Sync, then make the selector use that label in place of ${key}`,
    );
  }
  if (verdict.verdict === 'unknown') {
    ways.push(`If it can choose none of the objects listed, as when it chooses only pods, pass ${accept}`);
  } else if (goal.method === 'annotation' && changes.every(({ labels }) => labels[key] !== undefined)) {
    const hydrated = changes.some(({ item }) => isHydrated(inventory, item));
    const declare = `Declare ${key} with its present value in the ${hydrated ? 'dry source' : 'manifests'} of ${objects}`;
    // Under the shared key the gate lets a selector through, and the review then sees what Git declares.
    const hidden = needsFlip(settings, goal) && key !== SHARED_KEY;
    const unseen = hidden || hydrated || changes.some(({ item }) => !item.inGit);
    ways.push(unseen ? `${declare}. Argo CD does not show that to this tool, so then pass ${accept}` : declare);
  } else if (verdict.immutable) {
    ways.push(`Recreate ${nameOf(verdict.holder)} with a selector that does not use ${key}`);
  }
  return `${ways.join('. Or: ')}.`;
}

/** For a selector that no review will settle. */
export function fixOfUnread(key: string, changes: ItemChange[]): string {
  const objects = listOf(changes.map(({ ref }) => ref));
  return `Argo CD does not show the manifests of ${objects}. Before their app next syncs, see that Git declares ${key} there with its present value.`;
}
