// The label key in free text, which has the same weight in a file, a ConfigMap or the command of a pod.

import type { KubeObject } from '../../common/kube-object.ts';
import { valueAt, type Path } from './path.ts';
import { LINE_END, maySpell, spellingsIn } from './spelling.ts';

export interface Hit {
  /** Counted from 1. */
  line: number;
  spelling: string;
  /** The key is in the selector of an `argocd app` command, which breaks. */
  selectsApps: boolean;
  /** The one value that such a selector asks for, unless that is a variable or there are several. */
  value?: string;
}

const MAX_COMMAND_LENGTH = 2000;
/** How sh, PowerShell and cmd carry a command over to the next line. */
const CONTINUED = /(\\|\s[`^])$/;
const COMMAND_BREAK = /[|;&]|\$\(/;
const ARGOCD_APP = /(?<![\w-])argocd(\.exe)?["'},]*\s(.*[\s"'])?app["',]*\s/i;
/** Matches text that ends inside the value of `-l` or `--selector`, quoted or not. */
const IN_SELECTOR = /[\s"'](-l|--selector)(["'],)?[=\s]*("[^"]*|'[^']*|[^\s"']*)$/;
const ONE_VALUE = /^==?([\w.-]+)(?=$|[\s,;|&)]|["'](?:$|[\s,;|&)\]]))/;

/** Each spelling of the key on each line. `lead` is the start of the command, if the text is only a later word of it. */
export function hitsIn(text: string, labelKey: string, lead = ''): Hit[] {
  if (!maySpell(text, labelKey)) return [];
  let carried = lead;
  return text.split(LINE_END).flatMap((line, lineIndex) => {
    const found = new Map<string, Hit>();
    for (const { spelling, index } of spellingsIn(line, labelKey)) {
      const before = carried + line.slice(Math.max(0, index - MAX_COMMAND_LENGTH), index);
      const selects = spelling === labelKey && selectsApps(before);
      const value = selects ? ONE_VALUE.exec(line.slice(index + spelling.length))?.[1] : undefined;
      const hit = { line: lineIndex + 1, spelling, selectsApps: selects, ...(value && { value }) };
      found.set(`${spelling} ${selects} ${value}`, hit);
    }
    carried = CONTINUED.test(line) ? `${carried}${line.slice(0, -1)} `.slice(-MAX_COMMAND_LENGTH) : '';
    return [...found.values()];
  });
}

/** The words that come before this one, if it is in the `command` or `args` of a container. */
export function leadOf(object: KubeObject, path: Path): string {
  const [list, index] = path.slice(-2);
  if (typeof index !== 'number' || (list !== 'command' && list !== 'args')) return '';
  const wordsOf = (field: string): unknown[] => [valueAt(object, [...path.slice(0, -2), field]) ?? []].flat();
  const words = [...(list === 'args' ? wordsOf('command') : []), ...wordsOf(list).slice(0, index)];
  return `${words.join(' ')} `.slice(-MAX_COMMAND_LENGTH);
}

function selectsApps(before: string): boolean {
  // A finished `$(…)` is only an argument of the command around it.
  const command =
    before
      .replace(/\$\([^()]*\)/g, 'x')
      .split(COMMAND_BREAK)
      .at(-1) ?? '';
  return IN_SELECTOR.test(command) && ARGOCD_APP.test(command) && !/\bkubectl\s(?!.*\bargocd\s+app\s)/.test(command);
}
