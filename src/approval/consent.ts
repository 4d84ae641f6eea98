import { RetrackError } from '../common/errors.ts';
import { refreshSettings, type Installation, type Run } from '../installation/installation.ts';
import { giveUpLease, takeLease } from '../installation/lease.ts';
import { confirm, type Question } from '../installation/ui.ts';
import type { Premise } from '../state/record.ts';
import { describeRung, isSameRung, rungOf } from '../tracking/ladder.ts';

/** Asks the operator and, on a yes, takes the Lease. That is the first write of any run. */
export async function askAndTakeLease(
  migration: Run,
  text: string,
  { briefing = [], findings }: Pick<Question<string>, 'briefing' | 'findings'> = {},
): Promise<boolean> {
  const { installation, record } = migration;
  const { session, controlPlane, versionText } = installation;
  const { namespace, context, identity } = controlPlane;
  const where = `Argo CD ${versionText} in namespace ${namespace} of context ${context} (${identity.server})`;
  const { plan } = record.checkpoint;
  const dropped = !plan && !record.isRollback ? record.store?.load()?.plan : undefined;
  const held = [
    ...(plan ? [`It is held to the plan ${plan.id}, which was rehearsed at ${plan.madeAt}.`] : []),
    ...(dropped ? [`The last run was held to the plan ${dropped.id}. This one is held to none.`] : []),
  ];
  // This stands unless the answer is yes, so that Ctrl-C at the prompt saves no more than a no does.
  record.declined = true;
  if (!(await confirm(session.ui, text, { briefing: [where, ...held, ...briefing], findings }))) return false;
  record.declined = false;
  await takeLease(controlPlane);
  try {
    await requirePremise(installation, record.premise);
  } catch (error) {
    await giveUpLease(session);
    session.lease = undefined;
    throw error;
  }
  return true;
}

/** No Lease is held until the question is answered, so someone else may have moved argocd-cm meanwhile. */
async function requirePremise(installation: Installation, { rung }: Premise): Promise<void> {
  const now = rungOf(await refreshSettings(installation));
  if (isSameRung(rung, now)) return;
  throw new RetrackError(
    `The tracking method has changed from ${describeRung(rung)} to ${describeRung(now)} since the plan was made.`,
    'See `argocd-retrack status`, then run the command again.',
  );
}
