import { keyOf, kindName, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { listSome } from '../../common/text.ts';
import { acceptRule } from '../../findings/accept.ts';
import { finding, type Code } from '../../findings/catalogue.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import { reactionsSchema, type Mark, type Reactions, type Verdict } from '../../state/reactions.ts';
import type { RunRecord } from '../../state/record.ts';
import { mayOwn } from './families.ts';

const DEFAULT_SETTLE_MS = 10_000;

export const settleMsOf = ({ checkpoint }: RunRecord): number => checkpoint.choices.settleMs ?? DEFAULT_SETTLE_MS;

export function reactionsOf({ checkpoint }: RunRecord): Reactions {
  return (checkpoint.reactions ??= reactionsSchema.parse({}));
}

export function verdictsOn({ checkpoint }: RunRecord, ref: ObjectRef): Partial<Record<Mark, Verdict>> {
  return checkpoint.reactions?.verdicts[kindName(ref)] ?? {};
}

export const reacts = (verdict: Verdict | undefined): verdict is Verdict => Boolean(verdict?.changes.length);

/** Whether the table of known reactions expects one of this object: to a write of this mark, or to any. */
export function isForeseen({ inventory }: Pick<Migration, 'inventory'>, { ref }: LiveObject, mark?: Mark): boolean {
  const foreseen = inventory.foreseen.get(keyOf(ref));
  return (mark ? foreseen?.[mark === 'id' ? 'stamp' : 'label'] : foreseen) !== undefined;
}

const codeOf = ({ removal }: Verdict): Code => (removal ? 'reacted-to-removal' : 'operator-reacted');

/** Accepting a reaction covers both writes to every object of the kind. */
export function isReactionAccepted(record: RunRecord, ref: ObjectRef): boolean {
  return Object.values(verdictsOn(record, ref)).some(
    (verdict) => reacts(verdict) && record.accepts({ code: codeOf(verdict), object: verdict.object }),
  );
}

/** Why an object must not get a write that is not watched: its kind reacts, or has not been seen not to. */
export function reactionObstacle(migration: Migration, item: LiveObject): string | undefined {
  const verdicts = Object.values(verdictsOn(migration.record, item.ref));
  if (isForeseen(migration, item) || verdicts.some(reacts)) return 'its operator reacts to a write';
  return verdicts.length > 0 || !mayOwn(migration, item)
    ? undefined
    : 'how its operator answers a write has not been seen';
}

/** A finding about a whole kind. It names no app, since accepting it for one app would go for the others too. */
export function kindFinding(code: Code, object: ObjectRef, message: string): Finding {
  const found = finding(code, message, { object });
  return { ...found, fix: found.fix.replace(`${code}=OBJECT`, () => acceptRule(found, false) ?? code) };
}

export function reportVerdicts({ record, inventory }: Migration): void {
  const findings = Object.entries(record.checkpoint.reactions?.verdicts ?? {}).flatMap(([kind, verdicts]) =>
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
      return kindFinding(codeOf(verdict), object, message);
    }),
  );
  record.report('reactions', findings);
}
