import { keyOf, kindName, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import type { Stock } from '../../installation/inventory/inventory.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import type { Verdict } from '../../state/reactions.ts';
import type { RunRecord } from '../../state/record.ts';
import type { Mark } from '../../tracking/direction.ts';
import { finding } from '../codes.ts';

const DEFAULT_SETTLE_MS = 10_000;

/** As much of a run's record as the writing of marks may use. */
export type MarksRecord = Pick<
  RunRecord,
  'aim' | 'reactions' | 'accepts' | 'blockers' | 'under' | 'note' | 'exempt' | 'remember' | 'save'
>;

/** What the writing of marks works on. */
export interface Marking extends Stock {
  record: MarksRecord;
}

export const settleMsOf = ({ aim }: MarksRecord): number => aim.choices.settleMs ?? DEFAULT_SETTLE_MS;

export const reacts = (verdict: Verdict | undefined): verdict is Verdict => Boolean(verdict?.changes.length);

/** Whether the table of known reactions expects one of this object: to a write of this mark, or to any. */
export function isForeseen({ inventory }: Stock, { ref }: LiveObject, mark?: Mark): boolean {
  const foreseen = inventory.foreseen.get(keyOf(ref));
  return (mark ? foreseen?.[mark] : foreseen) !== undefined;
}

const codeOf = ({ removal }: Verdict) => (removal ? 'reacted-to-removal' : 'operator-reacted');

/** Accepting a reaction covers both writes to every object of the kind. */
export function isReactionAccepted(record: MarksRecord, ref: ObjectRef): boolean {
  return Object.values(record.reactions.verdictsOn(ref)).some(
    (verdict) => reacts(verdict) && record.accepts({ code: codeOf(verdict), object: verdict.object }),
  );
}

/** One finding for each kind that has reacted. It names no app, since accepting it for one would go for the others too. */
export function reactionFindings({ record, inventory }: Marking): Finding[] {
  return Object.entries(record.reactions.stored.verdicts).flatMap(([kind, verdicts]) =>
    Object.entries(verdicts).flatMap(([mark, verdict]) => {
      if (!reacts(verdict) || verdict.inherited) return [];
      const { object, changes, removal } = verdict;
      const accepted = isReactionAccepted(record, object);
      if (removal && accepted) return [];
      const others = inventory.items.filter(
        ({ tracked, ref }) => tracked && kindName(ref) === kind && keyOf(ref) !== keyOf(object),
      ).length;
      const rest =
        others === 0
          ? `There is no other ${kind}.`
          : `There ${others === 1 ? 'is' : 'are'} ${others.toLocaleString('en-US')} more of the kind ${kind}.`;
      const left = removal && others > 0 ? ` Their ${mark} stays until their next sync removes it.` : '';
      const message = `After a write to the tracking ${mark} of ${nameOf(object)}, ${listSome(changes)}. ${rest}${left}`;
      return finding(codeOf(verdict), message, { object });
    }),
  );
}
