// The label key in free text, which has the same weight in a file, a ConfigMap or the command of a pod.

import type { KubeObject } from '../../common/kube-object.ts';
import { valueAt, type Path } from './path.ts';
import { LINE_END, maySpell, spellingsIn } from './spelling.ts';
import type { KindName } from './target.ts';

export interface Hit {
  /** Counted from 1. */
  line: number;
  spelling: string;
  /** The key is in the selector of a command that chooses apps, or objects that apps may have deployed. */
  selectsApps: boolean;
  /** What kubectl chooses from, such as `cm,svc`. An `argocd app` command has none. */
  types?: string;
  /** The one value that such a selector asks for, unless that is a variable or there are several. */
  value?: string;
}

const MAX_COMMAND_LENGTH = 2000;
/** How sh, PowerShell and cmd carry a command over to the next line. */
const CONTINUED = /(\\|\s[`^])$/;
const COMMAND_BREAK = /[|;&]|\$\(/;
const ARGOCD_APP =
  /(?<![\w-])argocd(_bin|_cli|-(linux|darwin|windows)-\w+)?(\.exe)?["'}\],]*\s(.*[\s"'[])?app["',]*\s/i;
const ARGOCD_API = /\/api\/v1\/applications\?(\S*&)?selector=[^\s&]*$/;
const KUBECTL = /^.*(?<![\w-])(?:kubectl|oc)(?:\.exe)?["'}\],]*\s(?!.*\bargocd\s+app\s)/i;
const KUBECTL_IMAGE = /(^|\/)kubectl([:@]|$)/;
/** Any flag but these switches is taken to have a value. */
const FLAG =
  /(?<!\S)(-[Aw]|--(all-namespaces|force|ignore-not-found|no-headers|overwrite|wait)|-\S+=\S*|-\S+ +\S+)(?!\S)/g;
const VERB_AND_TYPES = /^ *(?:annotate|delete|describe|get|label|scale|wait|(?:rollout|set) +\w+) +([a-z][\w.,]*) /i;
/** Matches text that ends inside the value of `-l` or `--selector`, quoted or not. */
const IN_SELECTOR = /[\s"'](-l|--selector)(["']?,?)[=\s]*("[^"]*|'[^']*|[^\s"']*)$/;
const ONE_VALUE = /^(?:==?|%3[Dd])([\w.-]+)(?=$|[\s,;|&)\]]|\\?["']+(?:$|[\s,;|&)\]]))/;
/** A manifest in a file spreads a command over `command` and `args`, and often gives each word a line. */
const PART_OF_LIST = /^\s*((- +)?"?(command|args)"?:.*|- +\S+|"\S+",)\s*$/;
const LIST_SYNTAX = /^\s*(- +)?("?(command|args)"?:)?/;
const COMMENT = /^\s*(#|\/\/)/;

/** Each spelling of the key on each line. `lead` is the start of the command, if the text is only a later word of it. */
export function hitsIn(text: string, labelKey: string, lead = ''): Hit[] {
  if (!maySpell(text, labelKey)) return [];
  let carried = lead;
  return text.split(LINE_END).flatMap((whole, lineIndex) => {
    const line = whole.replace(LIST_SYNTAX, (syntax) => syntax && ' ');
    const found = new Map<string, Hit>();
    for (const { spelling, index } of spellingsIn(line, labelKey)) {
      const before = carried + line.slice(Math.max(0, index - MAX_COMMAND_LENGTH), index);
      const chosen = spelling.replace(/%2f/i, '/') === labelKey && !COMMENT.test(line) && chosenBy(before);
      const value = chosen && ONE_VALUE.exec(line.slice(index + spelling.length))?.[1];
      const hit = { line: lineIndex + 1, spelling, selectsApps: Boolean(chosen), ...chosen, ...(value && { value }) };
      found.set(JSON.stringify(hit), hit);
    }
    const goesOn = CONTINUED.test(line) ? line.slice(0, -1) : PART_OF_LIST.test(whole) && line;
    carried = goesOn === false ? '' : `${carried}${goesOn} `.slice(-MAX_COMMAND_LENGTH);
    return [...found.values()];
  });
}

/** The words that come before this one, if it is in the `command` or `args` of a container. */
export function leadOf(object: KubeObject, path: Path): string {
  const [list, index] = path.slice(-2);
  if (typeof index !== 'number' || (list !== 'command' && list !== 'args')) return '';
  const wordsOf = (field: string): unknown[] => [valueAt(object, [...path.slice(0, -2), field]) ?? []].flat();
  const entryPoint = wordsOf('image').flatMap((image) => (KUBECTL_IMAGE.test(String(image)) ? 'kubectl' : []));
  const command = wordsOf('command').length > 0 ? wordsOf('command') : entryPoint;
  const words = [...(list === 'args' ? command : []), ...wordsOf(list).slice(0, index)];
  return `${words.join(' ')} `.slice(-MAX_COMMAND_LENGTH);
}

/** What a command chooses from, if this text ends inside its selector. Argo CD writes no label on pods. */
function chosenBy(before: string): Pick<Hit, 'types'> | false {
  if (ARGOCD_API.test(before)) return {};
  // A finished `$(…)` is only an argument of the command around it.
  const command =
    before
      .replaceAll('\\"', '"')
      .replace(/\$\([^()]*\)/g, 'x')
      .split(COMMAND_BREAK)
      .at(-1) ?? '';
  if (!IN_SELECTOR.test(command)) return false;
  if (!KUBECTL.test(command)) return ARGOCD_APP.test(command) && {};
  const words = command.replace(KUBECTL, '').replace(/["'[\]]|,?\s+/g, ' ');
  const types = VERB_AND_TYPES.exec(words.replace(FLAG, ''))?.[1]?.toLowerCase();
  return types !== undefined && !/^po(ds?)?$/.test(types) && { types };
}

const SHORT_NAMES: Record<string, string> = {
  all: 'services,deployments,statefulsets,daemonsets,jobs,cronjobs,horizontalpodautoscalers',
  app: 'applications',
  apps: 'applications',
  appset: 'applicationsets',
  cj: 'cronjobs',
  cm: 'configmaps',
  deploy: 'deployments',
  ds: 'daemonsets',
  hpa: 'horizontalpodautoscalers',
  ing: 'ingresses',
  netpol: 'networkpolicies',
  ns: 'namespaces',
  pdb: 'poddisruptionbudgets',
  pv: 'persistentvolumes',
  pvc: 'persistentvolumeclaims',
  sa: 'serviceaccounts',
  sts: 'statefulsets',
  svc: 'services',
};

/** Tells whether a kind is among those that kubectl means by `types`. */
export function amongTypes(types: string): (kind: KindName) => boolean {
  const meant = types.split(',').flatMap((type) => {
    const [name = '', ...group] = type.split('.');
    const names = Object.hasOwn(SHORT_NAMES, name) ? SHORT_NAMES[name] : name;
    return { names: names?.split(',') ?? [], group: group.filter((part) => !/^v\d/.test(part)).join('.') };
  });
  return ({ group, kind, resource = '' }) =>
    meant.some(
      ({ names, ...type }) =>
        group.startsWith(type.group) && (names.includes(resource) || names.includes(kind.toLowerCase())),
    );
}
