import { isKind, type KubeObject, type ObjectRef, type StringMap } from '../../common/kube-object.ts';
import { IGNORE_KEY } from '../../tracking/ignore-rule.ts';
import { isArgoCdConfig } from './find.ts';
import { choosesNothingLive, isPolicy } from './known-kinds.ts';
import { bodyOf, fieldsOf, formatPath, walk, type Path } from './path.ts';
import { hitsIn, leadOf } from './scripts.ts';
import { distinctSpellings, LINE_END, maySpell } from './spelling.ts';

export interface Mention {
  object: ObjectRef;
  /** A field path, such as `data["rules.yaml"]`. */
  path: string;
  /** Counted from 1, where the field holds several lines. */
  line?: number;
  spelling: string;
  selectsApps?: true;
  types?: string;
  value?: string;
}

/** These name a pod's own labels, which Argo CD never writes. */
const ABOUT_OWN_POD = /\.(fieldRef\.fieldPath|(mis)?matchLabelKeys)$/i;
/** Maps that are known to set labels or annotations. Any other map that has the key may select by it. */
const SETS_METADATA =
  /(metadata|template)\.(labels|annotations)$|\.(pod|common|additional|extra|custom)(labels|annotations)$/i;
const SELECTS = /match|select|filter|exclude|include|pattern/i;
/** Annotations in which a tool keeps a copy of the object, labels included. */
const COPY_OF_OBJECT = /last-?applied|^kapp\.k14s\.io\/original/i;

/** An object's annotations, except those that hold a copy of the object. */
export function annotationsOf({ metadata }: KubeObject): StringMap {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([name]) => !COPY_OF_OBJECT.test(name)));
}

/** Where an object spells the key, other than in its labels and in the selectors at the `judged` paths. */
export function findMentions(ref: ObjectRef, object: KubeObject, labelKey: string, judged: Path[]): Mention[] {
  const passedOver = new Set([...judged, ...ownSettings(ref)].map(formatPath));
  const policy = isPolicy(ref);
  const mentions: Mention[] = [];

  walk({ metadata: { annotations: annotationsOf(object) }, ...bodyOf(object) }, (value, steps) => {
    const field = steps.at(-1);
    // A rule that hides the label from Argo CD's diff, as ours does, loses nothing when the label goes.
    if (field === IGNORE_KEY) return false;
    const inName = typeof field === 'string' && maySpell(field, labelKey);
    const inValue = typeof value === 'string' && maySpell(value, labelKey);
    if (!inName && !inValue && typeof value !== 'object') return false;

    const [path, fields] = [formatPath(steps), fieldsOf(steps)];
    if (passedOver.has(path) || ABOUT_OWN_POD.test(fields.join('.'))) return false;
    // A snapshot redacts an Application's source, so only the spelling of the key is left of such a selector.
    if (inValue && choosesNothingLive(ref, fields)) return false;

    const map = fields.slice(0, -1).join('.');
    const setsLabel = field === labelKey && !policy && SETS_METADATA.test(map) && !SELECTS.test(map);
    if (inName && !setsLabel) {
      for (const spelling of distinctSpellings(field, labelKey)) mentions.push({ object: ref, path, spelling });
    }
    if (inValue) {
      for (const { line, spelling, selectsApps, ...asked } of hitsIn(value, labelKey, leadOf(object, steps))) {
        mentions.push({
          object: ref,
          path,
          ...(LINE_END.test(value) && { line }),
          spelling,
          ...(selectsApps && { selectsApps, ...asked }),
        });
      }
    }
    return true;
  });
  return mentions;
}

/** The settings that configure the tracking label's key, and so are expected to mention it. */
function ownSettings(ref: ObjectRef): Path[] {
  if (isArgoCdConfig(ref)) return [['data', 'application.instanceLabelKey']];
  if (!isKind(ref, 'argoproj.io', 'ArgoCD')) return [];
  return [
    ['spec', 'applicationInstanceLabelKey'],
    ['spec', 'extraConfig', 'application.instanceLabelKey'],
  ];
}
