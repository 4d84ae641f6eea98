import { isKind, type KubeObject, type ObjectRef } from '../tracking/object.ts';
import { isArgoCdConfig } from './find.ts';
import { isPolicy } from './known-kinds.ts';
import { bodyOf, fieldsOf, formatPath, walk, type Path } from './path.ts';
import { distinctSpellings, LINE_END, maySpell } from './spelling.ts';

export interface Mention {
  object: ObjectRef;
  /** A field path, such as `data["rules.yaml"]`. */
  path: string;
  /** Counted from 1, where the field holds several lines. */
  line?: number;
  spelling: string;
}

/** These name a pod's own labels, which Argo CD never writes. */
const ABOUT_OWN_POD = /\.(fieldRef\.fieldPath|(mis)?matchLabelKeys)$/i;
const TEMPLATE_METADATA = /\.metadata\.(labels|annotations)$/;

/** Where an object spells the key, other than in its labels and in the selectors at the `judged` paths. */
export function findMentions(ref: ObjectRef, object: KubeObject, labelKey: string, judged: Path[]): Mention[] {
  const passedOver = new Set([...judged, ...ownSettings(ref)].map(formatPath));
  const policy = isPolicy(ref);
  const mentions: Mention[] = [];

  walk(bodyOf(object), (value, steps) => {
    const field = steps.at(-1);
    const inName = typeof field === 'string' && maySpell(field, labelKey);
    const inValue = typeof value === 'string' && maySpell(value, labelKey);
    if (!inName && !inValue && typeof value !== 'object') return false;

    const [path, fields] = [formatPath(steps), fieldsOf(steps)];
    const dotted = fields.join('.');
    if (passedOver.has(path) || ABOUT_OWN_POD.test(dotted) || (!policy && TEMPLATE_METADATA.test(dotted))) return false;

    const setsLabel = !policy && field === labelKey && /labels$/i.test(fields.at(-2) ?? '');
    if (inName && !setsLabel) {
      for (const spelling of distinctSpellings(field, labelKey)) mentions.push({ object: ref, path, spelling });
    }
    if (inValue) {
      value.split(LINE_END).forEach((text, index, lines) => {
        const line = lines.length > 1 ? { line: index + 1 } : {};
        for (const spelling of distinctSpellings(text, labelKey)) {
          mentions.push({ object: ref, path, ...line, spelling });
        }
      });
    }
    return true;
  });
  return mentions;
}

/** The settings that choose the key in the first place. */
function ownSettings(ref: ObjectRef): Path[] {
  if (isArgoCdConfig(ref)) return [['data', 'application.instanceLabelKey']];
  if (!isKind(ref, 'argoproj.io', 'ArgoCD')) return [];
  return [
    ['spec', 'applicationInstanceLabelKey'],
    ['spec', 'extraConfig', 'application.instanceLabelKey'],
  ];
}
