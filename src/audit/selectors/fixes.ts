import { nameOf } from '../../common/kube-object.ts';
import { commandLine } from '../../common/text.ts';
import { KEEP_LABEL, type Finding } from '../../findings/finding.ts';
import type { Facts } from '../../installation/inventory/inventory.ts';
import { SHARED_KEY } from '../../tracking/id.ts';
import { changesIfKept, isHydrated, verdictsAfter, type ItemChange } from '../label-changes.ts';
import { listOf, type SelectorVerdict } from './simulate.ts';

/** Takes the advice to keep the label out of these findings, unless following it would leave every selector as it is. */
export function fitFixes(facts: Facts, findings: Finding[]): Finding[] {
  if (!findings.some(({ curedByLabel }) => curedByLabel) || keepingHelps(facts)) return findings;
  return findings.map(({ curedByLabel, ...found }) => ({
    ...found,
    fix: found.fix.replace(`${KEEP_LABEL}. Or: `, ''),
  }));
}

/** Once Git's values are in place, annotation+label overwrites them, which may break other selectors. */
function keepingHelps(facts: Facts): boolean {
  if (facts.goal.method !== 'annotation') return false;
  const changes = changesIfKept(facts);
  return changes.length === 0 || verdictsAfter(facts, changes).every(({ verdict }) => verdict === 'safe');
}

/** The ways to clear a blocker on a selector that matches these changing objects differently. */
export function fixOfBlocker(facts: Facts, code: string, verdict: SelectorVerdict, changes: ItemChange[]): string {
  const { goal, labelKey: key } = facts;
  const objects = listOf(changes.map(({ item }) => item.ref));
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
    const hydrated = changes.some(({ item }) => isHydrated(facts, item));
    const declare = `Declare ${key} with its present value in the ${hydrated ? 'dry source' : 'manifests'} of ${objects}`;
    // Under the shared key the gate lets a selector through, and the review then sees what Git declares.
    const hidden = facts.flips && key !== SHARED_KEY;
    const unseen = hidden || hydrated || changes.some(({ item }) => !item.inGit);
    ways.push(unseen ? `${declare}. The tool cannot see that in Git beforehand, so then pass ${accept}` : declare);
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
