import { RetrackError } from '../common/errors.ts';
import type { Finding } from '../findings/finding.ts';
import { operatorPatch } from '../installation/argocd-operator.ts';
import { readSettingsMap, SETTINGS_NAME } from '../installation/control-plane.ts';
import { refreshSettings, type Installation } from '../installation/installation.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import { describeRung, isSameRung, moveTo, rungOf, type Move, type Rung } from '../tracking/ladder.ts';
import { needsFlip, parseSettings, type Goal } from '../tracking/settings.ts';
import { finding } from './codes.ts';

/** Makes one move where it will last: in the operator's resource, if there is one, and in argocd-cm. */
export async function writeSettings(installation: Installation, move: Move): Promise<void> {
  const { session, kube, operator, version, settings } = installation;
  if (operator) {
    await session.retryOnConflict(async () => {
      const before = await kube.get(operator.target);
      const metadata = { resourceVersion: before?.metadata.resourceVersion };
      const patch = { metadata, ...operatorPatch(before, move.data) };
      await kube.patch(operator.target, patch, { metadataOnly: true, before });
    });
  }
  await session.retryOnConflict(async () => {
    const before = await readSettingsMap(installation);
    // The user may have edited their own ignore rules since the move was worked out.
    const now = parseSettings(before, version);
    const { [IGNORE_KEY]: rule } = moveTo(now, move, now).data;
    const data = {
      ...move.data,
      ...(now.rule.own !== settings.rule.own && rule !== undefined && { [IGNORE_KEY]: rule }),
    };
    const patch = { metadata: { resourceVersion: before.metadata.resourceVersion }, data };
    await kube.patch(installation.settingsTarget, patch, { metadataOnly: true, before });
    // The run's last words are about these settings, if it cannot read them back.
    installation.settings = { ...settings, method: move.method, rule: { ...now.rule, ignored: move.ignored } };
  });

  const after = await refreshSettings(installation);
  if (!isSameRung(rungOf(after), move) || after.writtenMethod !== move.method) {
    throw new RetrackError(
      `${SETTINGS_NAME} was set to ${describeRung(move)}, and changed back at once.`,
      'Something owns it. Resume with --handover, and make each change that the run prints in the source of that owner.',
      'forbidden',
    );
  }
}

/** Reads argocd-cm again, and says so if someone has changed the method back. A revert can come minutes later. */
export async function revertFindings(installation: Installation, goal: Goal): Promise<Finding[]> {
  const settings = await refreshSettings(installation);
  const id = goal.installationId ? ` and the installation id ${goal.installationId}` : '';
  const message = `argocd-cm says ${settings.method} again. It should have the method ${goal.method}${id}.`;
  return needsFlip(settings, goal) ? [finding('settings-reverted', message)] : [];
}

export function rungSkipped(before: Rung, now: Rung, expected?: Rung): Finding {
  const how = expected ? `, where ${describeRung(expected)} was to come next` : ' while no run was waiting for that';
  return finding('rung-skipped', `argocd-cm went from ${describeRung(before)} to ${describeRung(now)}${how}.`);
}
