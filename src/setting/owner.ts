import type { Target } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { settingsOwner } from '../installation/apps.ts';
import { operatorPatch, resourceOf } from '../installation/argocd-operator.ts';
import { readSettingsMap, SETTINGS_NAME } from '../installation/control-plane.ts';
import type { Installation } from '../installation/installation.ts';
import type { App } from '../tracking/app.ts';
import type { Move } from '../tracking/ladder.ts';
import { decide, type Rules } from '../tracking/rules.ts';
import type { Origin } from '../tracking/sources.ts';
import { argoChartOf, chartByName, readOwners, sourceIn, type Whereabouts } from './whereabouts.ts';

/** Whoever changes argocd-cm in our place. Each rung of the ladder is then a commit of theirs. */
export interface Owner extends Whereabouts {
  /** A sentence that says who it is. */
  who: string;
  /** Where that is an Application: the app, and the sources that the commits go to. */
  app?: App;
  origins?: Origin[];
  /** What an admission policy has said to our write. */
  refusal?: string;
}

/** What may show an owner. `kept` is argocd-cm, or the ArgoCD resource behind it, and `keeper` its name. */
interface Evidence {
  kept?: KubeObject;
  keeper: string;
  isAsked: boolean;
}

/** The owners other than an Application and a policy. The first that applies is the one. */
const OWNERS: Rules<Evidence, Owner> = {
  helm({ kept, keeper }) {
    const release = kept?.metadata.annotations?.['meta.helm.sh/release-name'];
    return release !== undefined && { who: `Helm owns ${keeper}.`, place: `the Helm release ${release}` };
  },
  // These field managers rewrite an object from a source of their own.
  reconciler({ kept, keeper }) {
    const managers = kept?.metadata.managedFields?.map(({ manager = '' }) => manager);
    const manager = managers?.find((name) =>
      /^(argocd-controller|kustomize-controller|terraform|hashicorp|pulumi)/i.test(name),
    );
    return manager !== undefined && { who: `${manager} writes ${keeper}.` };
  },
  asked: ({ isAsked, keeper }) => isAsked && { who: `--handover leaves ${keeper} to you.` },
};

/** The object in which the settings are kept. */
export const keeperOf = ({ operator }: Installation): string =>
  operator ? `ArgoCD/${operator.target.name}` : SETTINGS_NAME;

export const policyOwner = (installation: Installation, refusal: string): Owner => ({
  who: `The cluster refuses our change of ${keeperOf(installation)}.`,
  refusal,
});

/** Who has to make these moves. It is undefined if we may write them ourselves. */
export async function findOwner(
  installation: Installation,
  apps: App[],
  moves: Move[],
  isAsked: boolean,
): Promise<Owner | undefined> {
  const { operator, settings } = installation;
  const [kept, keeper] = [
    operator ? resourceOf(operator) : await readSettingsMap(installation),
    keeperOf(installation),
  ];
  const chart = operator ? undefined : argoChartOf(kept?.metadata.labels);
  const app = settingsOwner(installation, settings, apps)?.app;
  if (app) {
    return {
      who: `${app.name} manages ${keeper}.`,
      app,
      ...sourceIn(await readOwners(installation, app, apps), chart),
    };
  }

  const owner = decide(OWNERS, { kept, keeper, isAsked })?.result ?? (await refusingPolicy(installation, moves));
  return owner && { ...owner, ...(chart !== undefined && { chart: chartByName(chart) }) };
}

/** Every move is tried, since a policy may guard the method alone, and a rollback begins with the rule. */
async function refusingPolicy(installation: Installation, moves: Move[]): Promise<Owner | undefined> {
  const { session, context, settingsTarget, operator } = installation;
  // The connection of any other command lets nothing through but reads.
  if (!['audit', 'run', 'resume', 'rollback'].includes(session.options.intent)) return undefined;
  const patches = moves.flatMap(({ data }): [Target, object][] => [
    ...(operator ? [[operator.target, operatorPatch(resourceOf(operator), data)] as [Target, object]] : []),
    [settingsTarget, { data }],
  ]);
  for (const [target, patch] of patches) {
    try {
      await session.retryOnConflict(() =>
        session.ports.dryRun(context).patch(target, patch, { dryRun: true, metadataOnly: true }),
      );
    } catch (error) {
      if (hasFault(error, 'refused')) return policyOwner(installation, error.message);
      // A missing permission is no owner. `preflight` names it.
      if (!hasFault(error, 'forbidden', 'missing')) throw error;
    }
  }
  return undefined;
}
