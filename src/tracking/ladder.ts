import type { KubeObject } from '../common/kube-object.ts';
import { markedMetadata, type App } from './app.ts';
import { INSTALLATION_ID, TRACKING_ID, truncateLabel } from './id.ts';
import { IGNORE_KEY, ruleText, type Ignored } from './ignore-rule.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY, needsFlip, type Goal, type Method, type Settings } from './settings.ts';

/** What argocd-cm says about tracking: the method, and the mark that our ignore rule hides from the diff. */
export interface Rung {
  method: Method;
  ignored: Ignored;
}

const RUNGS = {
  label: { method: 'label', ignored: 'nothing' },
  labelHidingId: { method: 'label', ignored: 'id' },
  both: { method: 'annotation+label', ignored: 'nothing' },
  bothHidingId: { method: 'annotation+label', ignored: 'id' },
  bothHidingLabel: { method: 'annotation+label', ignored: 'label' },
  annotationHidingLabel: { method: 'annotation', ignored: 'label' },
  annotation: { method: 'annotation', ignored: 'nothing' },
} as const satisfies Record<string, Rung>;

type Name = keyof typeof RUNGS;

/**
 * The ladder: for each method and rule, the next rung on the way to `annotation`, to `annotation+label` and to `label`.
 *
 * A comparison that is under way can use the rules of one rung and the method of the next. So a write changes both only
 * where no mark changes, and a mark is hidden before the method that drops it comes in, and until it is off the objects.
 * `label` with the label hidden and `annotation` with the id hidden are reached only by a commit that went astray.
 */
const LADDER: Record<Method, Record<Ignored, readonly [Name, Name, Name]>> = {
  label: {
    nothing: ['bothHidingLabel', 'both', 'label'],
    id: ['bothHidingId', 'bothHidingId', 'label'],
    label: ['bothHidingLabel', 'bothHidingLabel', 'labelHidingId'],
  },
  'annotation+label': {
    nothing: ['bothHidingLabel', 'both', 'bothHidingId'],
    id: ['bothHidingLabel', 'both', 'labelHidingId'],
    label: ['annotationHidingLabel', 'both', 'bothHidingId'],
  },
  annotation: {
    nothing: ['annotation', 'annotationHidingLabel', 'annotationHidingLabel'],
    id: ['annotationHidingLabel', 'annotationHidingLabel', 'annotationHidingLabel'],
    label: ['annotation', 'bothHidingLabel', 'bothHidingLabel'],
  },
};
const COLUMN = { annotation: 0, 'annotation+label': 1, label: 2 } as const;

/** Keys of argocd-cm. One that is null is removed. */
export type SettingsChange = Record<string, string | null>;

/** One write of argocd-cm, whether we make it or its owner does, with the rung to which it leads. */
export interface Move extends Rung {
  data: SettingsChange;
}

export const rungOf = ({ method, rule }: Settings): Rung => ({ method, ignored: rule.ignored });

export const isSameRung = (one: Rung, other: Rung): boolean =>
  one.method === other.method && one.ignored === other.ignored;

export function describeRung({ method, ignored }: Rung): string {
  return ignored === 'nothing' ? method : `${method} with the ${ignored} ignored`;
}

/** Every write that is left between these settings and the goal, in their order. */
export function movesLeft(settings: Settings, goal: Goal): Move[] {
  const rung = RUNGS[LADDER[settings.method][settings.rule.ignored][COLUMN[goal.method]]];
  if (isSameRung(rung, rungOf(settings)) && !needsFlip(settings, goal)) return [];
  const move = moveTo(settings, rung, goal);
  const rule = { ...settings.rule, ignored: rung.ignored };
  const { installationId } = goal;
  return [
    move,
    ...movesLeft({ ...settings, method: rung.method, writtenMethod: rung.method, installationId, rule }, goal),
  ];
}

export function moveTo(settings: Settings, { method, ignored }: Rung, { installationId }: Goal): Move {
  const { writtenMethod, rule, labelKey } = settings;
  const data = {
    ...(writtenMethod !== method && { [METHOD_KEY]: method }),
    ...(rule.ignored !== ignored && { [IGNORE_KEY]: ruleText(rule, ignored, labelKey) ?? null }),
    ...(installationId !== settings.installationId && { [INSTALLATION_ID_KEY]: installationId ?? null }),
  };
  return { method, ignored, data };
}

/**
 * Whether Argo CD can have rendered these manifests under the present method. Git may declare the label or an id itself,
 * so a mark that is there although the method does not give it rules nothing out: that is `perhaps`.
 */
export function fitsMethod(
  app: App,
  manifests: Iterable<KubeObject>,
  { method, labelKey, installationId }: Goal & { labelKey: string },
): 'no' | 'perhaps' | 'surely' {
  const marks = markedMetadata(app, [...manifests]);
  if (marks.length === 0) return 'perhaps';
  const labelled = marks.every(({ labels }) => labels?.[labelKey] === truncateLabel(app.instance));
  const identified = marks.every(
    ({ annotations = {} }) =>
      annotations[TRACKING_ID] !== undefined && (!installationId || annotations[INSTALLATION_ID] === installationId),
  );
  if (method === 'annotation+label') return labelled && identified ? 'surely' : 'no';
  const [needed, other] = method === 'label' ? [labelled, identified] : [identified, labelled];
  return !needed ? 'no' : other ? 'perhaps' : 'surely';
}
