import { entryOf } from '../../../steps/catalogue.ts';
import type { Migration } from '../../../steps/step.ts';
import { blamedOnMethod } from '../../audit/damage.ts';
import { nameOf } from '../../common/kube-object.ts';
import { listSome, pluralise } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import { factsOf } from '../../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../../installation/inventory/items.ts';
import type { Result } from '../../state/output.ts';

type Diagnosis = NonNullable<Result['diagnosis']>;

const subjectsIn = (findings: Finding[]): string =>
  listSome(findings.flatMap(({ object, file, app }) => (object ? nameOf(object) : (file ?? app ?? []))));

const line = (found: Finding[], noun: string, said: string): string[] =>
  found.length > 0 ? [`${pluralise(found.length, noun)} ${said}: ${subjectsIn(found)}.`] : [];

/** The answer to "am I harmed?", from the findings of a command that has looked at every object. */
export function diagnosisOf(migration: Migration, findings: Finding[]): Diagnosis {
  const facts = factsOf(migration);
  const all = (...codes: string[]): Finding[] => findings.filter(({ code }) => codes.includes(code));
  const open = (...codes: string[]): Finding[] => all(...codes).filter(({ accepted }) => !accepted);
  const unsafe = [...itemsByApp(trackedItems(facts).filter(({ state }) => state !== 'migrated')).keys()];

  const ofMethod = new Set(blamedOnMethod(facts, open('orphan', 'selector-broken')));
  const faults = (blamed: boolean): string[] => {
    const among = (code: string): Finding[] => open(code).filter((found) => ofMethod.has(found) === blamed);
    return [
      ...line(among('orphan'), 'orphan', 'that no prune or deletion will remove'),
      ...line(among('selector-broken'), 'selector', blamed ? 'that stopped matching' : 'that can match nothing'),
    ];
  };
  const [certain, wrongNow] = [faults(true), faults(false)];
  const suspects = open('labels-maybe-lost');
  const namespaces = suspects.filter(({ object }) => object);
  const others = suspects.flatMap(({ object, message }) => (object ? [] : message));
  const done = [...certain, ...line(namespaces, 'Namespace', 'that may have lost labels'), ...others];
  const toCome = [
    ...(unsafe.length > 0
      ? [`${pluralise(unsafe.length, 'app')} that a prune or a deletion would leave objects of: ${listSome(unsafe)}.`]
      : []),
    ...line(open('selector-breaks', 'selector-may-break'), 'selector', 'that the next sync can break'),
    ...line(open('script-selects-apps'), 'script', 'that cannot find apps without the label'),
    ...line(
      open('operator-restarts-pods', 'operator-loses-data', 'reacted-to-removal'),
      'object',
      'whose operator will restart pods or change data at a sync',
    ),
    ...line(open('id-contested'), 'object', 'whose id an operator overwrites'),
    ...open('legacy-label-key').map(
      () => 'The next syncs will restart every pod, since the legacy label key is in their templates.',
    ),
    ...line(all('label-wipe-pending'), 'object', 'whose labels the next sync will wipe'),
    ...line(all('flip-out-of-sync'), 'app', 'whose next sync will apply a new render, such as a new password'),
  ];
  const isPartial = findings.some(({ code }) => entryOf(code)?.outcome === 'incomplete');
  const doubts = open('past-unknown', 'owner-unknown', 'render-failed', 'selector-unsettled', 'key-mentioned');
  const notKnown = [
    ...(isPartial ? ['Part of the installation could not be read, so there may be more.'] : []),
    ...(doubts.length > 0
      ? [
          `Whether there is damage behind ${pluralise(doubts.length, 'finding')}: ${listSome([...new Set(doubts.map(({ code }) => code))], 4)}. -v shows them.`,
        ]
      : []),
    'No cluster shows its past, or whether a dashboard or a script outside it reads the label.',
  ];

  const isAtRisk = toCome.length + wrongNow.length > 0;
  const isUnsure = isPartial || doubts.length + suspects.length > 0;
  const state = certain.length > 0 ? 'harmed' : isAtRisk ? 'at-risk' : isUnsure ? 'unknown' : 'sound';
  const verdict = {
    harmed: `The change to annotation tracking has done damage${toCome.length > 0 ? ', and more is to come' : ''}.`,
    'at-risk':
      wrongNow.length > 0
        ? 'Something is wrong, and nothing shows since when or why.'
        : 'No damage is certain so far, but the next sync, prune or deletion can do some.',
    unknown: isPartial
      ? 'No damage was found in what could be read.'
      : 'No damage was found, but there may be some that the cluster does not show.',
    sound: 'The cluster shows no damage, and none to come.',
  }[state];
  return { state, verdict, done, wrongNow, toCome, notKnown };
}

/** What `status` can say, which reads no object. */
export const UNDIAGNOSED: Diagnosis = {
  state: 'unknown',
  verdict:
    'If Argo CD tracks by annotation, as 3.x does unless told otherwise, it may be harmed, and only `verify` can tell.',
  done: [],
  toCome: [],
  notKnown: ['`status` reads no object of any app.'],
};

/** The parts of a diagnosis that have something to say, in their order. */
export function partsOf({ verdict, done, wrongNow = [], toCome, notKnown }: Diagnosis): [string, string[]][] {
  const parts: [string, string[]][] = [
    ['Verdict', [verdict]],
    ['Damage done', done],
    ['Wrong now', wrongNow],
    ['Damage to come', toCome],
    ['Not known', notKnown],
  ];
  return parts.filter(([, lines]) => lines.length > 0);
}
