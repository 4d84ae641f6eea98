import { operatorAt, parse } from './operator.ts';
import { writeFileSync } from 'node:fs';
import { describe, expect, it, vi } from 'vitest';
import { addApp, manifest } from '../../src/cli/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { CATALOGUE } from '../../steps/catalogue.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { leftBy } from '../findings/released-fixtures.ts';
import { add, METHOD, withSpoke } from '../findings/sites.ts';
import { configMap, everyRoute, SELF_HEAL } from '../memory/estates.ts';
import { judge } from '../oracle/judge.ts';

// A fixture gives only its result, so the installation on which it last ran is noted here.
const last = vi.hoisted(() => ({ site: undefined }));
vi.mock('../memory/harness.ts', async (original) => {
  const harness = await original();
  const inMemory = (...given) => {
    const site = harness.inMemory(...given);
    for (const name of ['perform', 'snapshot']) {
      const method = site[name];
      site[name] = (...args) => ((last.site = site), method.apply(site, args));
    }
    return site;
  };
  return { ...harness, inMemory };
});

const COMMANDS = 'audit|rehearse|run|resume|status|verify|release|rollback|report|explain';
const quoted = (text, pattern) => [...text.matchAll(new RegExp(`\`(${pattern})\``, 'g'))].map(([, line]) => line);

/** Every whole command of ours that a result prints. */
function printedIn({ next = [], findings }) {
  const inFindings = findings.flatMap(({ commands = [], fix }) => [
    ...commands,
    ...quoted(fix, 'argocd-retrack [^`]+'),
  ]);
  const ours = inFindings.filter((line) => line.startsWith('argocd-retrack ') && !/ [A-Z]+\b/.test(line));
  return [...new Set([...next.map((line) => line.replace(/^(?!argocd-retrack )/, 'argocd-retrack ')), ...ours])];
}

/**
 * The oracle needs every app to have a destination, which one that only stands for a name has not. And it gets argocd-cm
 * with the user's own ignore rules alone, since a command may begin or end on a rung that has ours.
 */
function stateOf(site) {
  const isWhole = ({ kind, spec }) => kind !== 'Application' || spec.destination;
  const settings = site.get('ConfigMap/argocd/argocd-cm');
  const { own } = site.world.settings.rule;
  const { [IGNORE_KEY]: _, ...data } = settings.data ?? {};
  const shown = (object) =>
    object === settings ? { ...object, data: { ...data, ...(own && { [IGNORE_KEY]: own }) } } : object;
  return Object.fromEntries(
    Object.entries(site.state()).map(([name, objects]) => [name, objects.filter(isWhole).map(shown)]),
  );
}

/** What the oracle holds against a change, less what was already so, and what a migration under way has to do. */
function harm(before, site, repaired) {
  const { method, labelKey, installationId } = site.world.settings;
  const faults = (after) =>
    judge(before, after, { method, labelKey, installationId }).map(({ fault, object }) => `${fault}: ${object}`);
  const already = [...faults(before), ...repaired];
  const passing = method === 'label' ? /^(windows changed|wrongly marked)/ : /^windows changed/;
  return faults(stateOf(site)).filter((fault) => !already.includes(fault) && !passing.test(fault));
}

/** Whether it is a person's turn: no command can remove the cause, and a Fix says what does. */
const awaitsPerson = ({ findings, stopReason }) =>
  stopReason === 'handover' ||
  findings.some(
    ({ code, severity, accepted }) =>
      (severity === 'blocker' && !accepted) || ['cluster-unreachable', 'operation-outlasts'].includes(code),
  );

/**
 * Types a command, and then each first suggestion, until there is none or it is a person's turn. `followed` has the
 * commands that were already followed from this starting point.
 */
async function follow(operator, first, repaired, followed) {
  const { site } = operator;
  site.argo.refreshAll();
  const before = structuredClone(stateOf(site));
  const earlier = new Set(followed);
  const [trail, results] = [[], []];
  for (let line = first, hasWritten = false; line && (hasWritten || !earlier.has(line));) {
    if (!hasWritten) followed.add(line);
    hasWritten ||= line.endsWith(' --yes');
    const method = site.method();
    const { ignored } = site.world.settings.rule;
    const windows = JSON.stringify(site.windows());
    const result = await operator.type(line);
    trail.push(`${line} (${method}, ignoring ${ignored}, windows ${windows}): ${result.summary}`);
    const told = trail.join('\n');

    expect(result.error, told).toBeUndefined();
    expect(harm(before, site, repaired), told).toEqual([]);
    if (method !== 'label' && !line.includes(' rollback')) expect(site.method(), told).not.toBe('label');
    results.push(result);
    // Some causes show only to a run that was told yes, so any command on the circle may be the one that names them.
    const circle = results.slice(trail.indexOf(trail.at(-1)));
    if (circle.length > 1) return expect(circle.some(awaitsPerson), `A circle:\n${told}`).toBe(true);
    expect(trail.length, told).toBeLessThan(12);
    line = result.next?.[0];
  }
}

async function followAll(operator, result, repaired = []) {
  const again = operator.moment();
  const lines = [...printedIn(result), ...printedIn(await operator.type('argocd-retrack status'))];
  const followed = new Set();
  for (const line of lines) if (!followed.has(line)) await follow(again(), line, repaired, followed);
  expect(followed.size).toBeGreaterThan(0);
}

/** What a fixture leaves out, because it stops before that is needed. */
const COMPLETIONS = {
  'settings-owned-by-operator': add(manifest('argoproj.io/v1beta1', 'ArgoCD', 'argocd/main', { spec: {} })),
};
/** The changes that are the point of following, and that the oracle cannot tell from harm. */
const REPAIRS = {
  orphan: ['wrongly marked: ConfigMap/shop/settings'],
  'settings-owned-by-operator': ['changed: ArgoCD/argocd/main'],
  'wrong-id': ['wrongly marked: ConfigMap/shop/settings'],
};

describe('every command that is printed does no harm, and leads somewhere', () => {
  it.each(Object.keys(FIXTURES))('after %s', async (code) => {
    last.site = undefined;
    const result = await FIXTURES[code]();
    COMPLETIONS[code]?.(last.site.argo);
    await followAll(operatorAt(last.site).inherit(result), result, REPAIRS[code]);
  });

  it.each(Object.keys(FIXTURES))('under a plan, after %s', async (code) => {
    last.site = undefined;
    await FIXTURES[code]();
    COMPLETIONS[code]?.(last.site.argo);
    const operator = operatorAt(last.site);
    const { said, closing, ...plan } = await operator.type('argocd-retrack rehearse');
    writeFileSync('plan.json', JSON.stringify(plan));

    const result = await operator.type('argocd-retrack run --plan plan.json --yes');

    expect(result.error).toBeUndefined();
    const inFixes = result.findings.flatMap(({ fix }) => quoted(fix, '(?:run|resume|rehearse) -[^`]+'));
    await followAll(
      operator,
      { ...result, next: [...result.next, ...inFixes.filter((line) => !/ [A-Z]+\b/.test(line))] },
      REPAIRS[code],
    );
  });

  const isFlip = ({ name, args }) => name === 'patch' && args[0].name === 'argocd-cm' && !args[2]?.dryRun;
  const isStamp = ({ name, args }) => name === 'patch' && args[0].name === 'first' && !args[2]?.dryRun;
  const afterFlip =
    (flipped = false) =>
    (call) =>
      (flipped ||= isFlip(call)) && call.name === 'manifests';
  const failing = (fits) => ({
    intercept: (call, proceed) => (fits(call) ? Promise.reject(new RetrackError('No.', 'Ask.')) : proceed()),
  });
  const interrupted = (fits) => {
    const control = new AbortController();
    const intercept = (call, proceed) => (fits(call) && control.abort(new Interrupted()), proceed());
    return { intercept, signal: control.signal };
  };
  const owned = () => {
    const site = everyRoute();
    addApp(site.argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })], spec: SELF_HEAL });
    return site;
  };
  const cutOff = () => withSpoke([configMap('spoke/settings')], { connected: false });

  it.each([
    ['a run that could not ask', everyRoute, ['run'], /not confirmed/],
    ...['inventory', 'probe', 'stamp', 'flip', 'review', 'sync'].map((step) => [
      `a pause after ${step}`,
      everyRoute,
      [`run --yes --until ${step}`],
      /^Paused/,
    ]),
    ['a rehearsal that pauses', everyRoute, ['rehearse --until flip'], /^A run would pause/],
    ['a failure before the flip', everyRoute, ['run --yes'], /^Failed in stamp/, failing(isStamp)],
    ['a failure after it', everyRoute, ['run --yes'], /^Failed in flip/, failing(afterFlip())],
    ['Ctrl-C in the flip', everyRoute, ['run --yes'], /^Interrupted/, interrupted(isFlip)],
    ['the hold of an earlier release', () => leftBy('0.3.0/finished-held'), ['run --yes'], /attention/],
    ['its freeze', () => leftBy('0.3.0/flipped'), ['run'], /not confirmed/],
    ['a rollback that could not ask', everyRoute, ['run --yes', 'rollback'], /not confirmed/],
    ['Ctrl-C in a rollback', everyRoute, ['run --yes', 'rollback --yes'], /^Interrupted/, interrupted(isFlip)],
    ['a finished rollback', everyRoute, ['run --yes', 'rollback --yes'], /tracks by label/],
    ['a commit that did not come', owned, ['run --yes'], /waiting for a commit/],
    ['an unreachable app', cutOff, ['run --yes --accept cluster-unreachable'], /Not everything/],
  ])('after %s', async (_title, build, lines, summary, fault = {}) => {
    const operator = operatorAt(build());
    for (const line of lines.slice(0, -1)) await operator.type(`argocd-retrack ${line}`);

    const result = await operator.type(`argocd-retrack ${lines.at(-1)}`, fault);

    expect(result.summary).toMatch(summary);
    await followAll(operator, result);
  });
});

it('names in a Fix only commands and flags that exist', async () => {
  const lines = Object.values(CATALOGUE).flatMap(({ fix }) =>
    quoted(fix, `(?:argocd-retrack )?(?:${COMMANDS})(?: [^\`]+)?`),
  );
  expect(lines.length).toBeGreaterThan(10);
  for (const line of lines) await parse(line.replace(/^(?!argocd-retrack )/, 'argocd-retrack '));
});
