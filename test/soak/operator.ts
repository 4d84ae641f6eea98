import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SETTINGS } from '../lab/installation.ts';
import { STEPS } from './draw.ts';
import { appsIn } from './judge.ts';
import { CLASH, hasClash } from './surroundings.ts';

const MOST_TRIES = 12;
/** The blockers whose Fix is a commit of the app's team. */
const MENDABLE = ['renders-at-random', 'probe-failed', 'flip-starts-sync', 'exported-manifest'];

const openBlockers = ({ json }) =>
  json?.findings.filter((one) => one.severity === 'blocker' && !one.accepted && one.code !== 'plan-differs') ?? [];
export const wasKilled = ({ signal, exitCode }) => Boolean(signal) || exitCode > 128;

/**
 * The person at the keyboard, who has each blocker mended or else accepts it, merges the commits of a handover, and goes
 * on after each kill. `told` keeps every answer, with the apps that had been `mended` before it, and
 * whether a clash with the neighbour had been `remedied`. `course` has when the operator began, when each step did, and when each Fix was committed.
 */
export function createOperator({ lab, plan, teams, neighbour }) {
  const { run, projects } = plan;
  const told = [];
  const mended = [];
  const course = [{ at: Date.now() }];
  // A fall-back has commits of its own, which a waiting run does not give as JSON.
  const accepted = new Set(run.accepts === 'beforehand' || run.handover ? ['wipe-not-defused'] : []);
  const kills = [...run.kills];
  const planFile = join(lab.dir, 'plan.json');
  const handover = run.handover ? ['--handover'] : [];
  let commits = [];
  const choices = () => [
    ...['--to', run.to, '--sync', run.sync],
    ...(neighbour.remedy?.installationId ? ['--installation-id', neighbour.remedy.installationId] : []),
    ...[...accepted].flatMap((one) => ['--accept', one]),
  ];

  /** Resolves with whether anything was done about a blocker. */
  async function dealWith(result) {
    if (hasClash(plan) && !neighbour.remedy && openBlockers(result).some(({ code }) => code === CLASH)) {
      // Only a real run can show that it stops before it stamps.
      if (result.words[0] === 'rehearse') await invoke(['run', '--yes', ...handover, ...choices()]);
      await neighbour.endClash();
      return true;
    }
    const [known, fixing] = [accepted.size, new Set()];
    for (const { code, ...blocker } of openBlockers(result)) {
      if (appsIn(blocker).length === 0) accepted.add(code);
      for (const name of appsIn(blocker)) {
        const team = teams.find(({ app }) => app.name === name.split('/').at(-1));
        if (MENDABLE.includes(code) && team?.hasFix && !mended.includes(team.app.name)) fixing.add(team);
        else accepted.add(`${code}=${name}`);
      }
    }
    await haveMended([...fixing]);
    return fixing.size > 0 || accepted.size > known;
  }

  async function haveMended(fixing) {
    const names = fixing.map(({ app }) => app.name);
    if (names.length > 0) course.push({ at: Date.now(), mends: names });
    await Promise.all(fixing.map((team) => team.mend()));
    mended.push(...names);
  }

  async function rehearse() {
    // This would end in a fall-back too, and cannot be accepted without harm.
    if (run.handover && told.length === 0) await haveMended(teams.filter((team) => team.hasEndlessNull));
    const result = await invoke(['rehearse', ...choices(), ...handover, '--allow-new-apps']);
    if (await dealWith(result)) return rehearse();
    writeFileSync(planFile, result.stdout);
    return result;
  }

  /** Merges the next commit for each line that asks for one, until the command ends. */
  async function mergeFor(cli) {
    // A finding that explains the handover quotes these words.
    const asksIn = (stderr) => stderr.split('\n').filter((line) => /(?<!")Merge now/.test(line)).length;
    for (let merged = 0; await cli.printed({ test: (stderr) => asksIn(stderr) > merged }); merged++) {
      if (commits.length > 0) await lab.api.patch(SETTINGS, { data: commits.shift().data });
    }
  }

  async function invoke(words, reached = undefined) {
    const cli = await lab.start(words);
    let ended = false;
    for (const step of reached ? STEPS : []) {
      const name = step === 'flip' ? '(flip|handover)' : step;
      void cli.printed(new RegExp(`\\[${name}\\] started`)).then(async (started) => {
        if (!started) return;
        if (!course.some((one) => one.step === step)) course.push({ at: Date.now(), step });
        reached(step);
        const kill = kills.find((one) => one.step === step);
        if (!kill) return;
        await sleep(kill.afterMs);
        if (ended) return;
        kills.splice(kills.indexOf(kill), 1);
        cli.kill(kill.signal);
      });
    }
    const [answer] = await Promise.all([cli.result, reached && run.handover && mergeFor(cli)]);
    ended = true;
    // A run that is interrupted may not have seen the commit that was merged last.
    if (answer.json?.handover && !wasKilled(answer)) commits = [...answer.json.handover];
    const result = { words, mended: [...mended], remedied: Boolean(neighbour.remedy), ...answer };
    told.push(result);
    return result;
  }

  /** Gives one command, and whatever it takes to get that to its end. */
  async function carryOut(flags, reached, isPlanned = run.course === 'plan') {
    const start = () => ['run', '--yes', ...flags, ...handover, ...(isPlanned ? ['--plan', planFile] : choices())];
    let words = start();
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const result = await invoke(words, reached);
      const { stopReason } = result.json ?? {};
      if (wasKilled(result) || stopReason === 'handover') words = ['resume', '--yes', ...flags];
      else if (!(await dealWith(result)) && stopReason !== 'plan-differs') return result;
      else {
        if (isPlanned) await rehearse();
        words = start();
      }
    }
    return told.at(-1);
  }

  async function migrate(reached) {
    const half = projects.slice(0, Math.ceil(projects.length / 2)).map(({ name }) => name);
    const stops = {
      stages: [['--project', half.join(',')]],
      pauses: [
        ['--until', 'stamp'],
        ['--until', run.pause],
      ],
    };
    for (const flags of stops[run.course] ?? []) await carryOut(flags, reached);
    return carryOut([], reached);
  }

  return { told, mended, course, rehearse, migrate, invoke, catchUp: () => carryOut([], () => {}, false) };
}

/** Once the last Fix is in, the pace no longer matters. */
const LONGEST_PAUSE_MS = 20_000;

/**
 * The operator of a control, who never starts the tool. The steps and the rungs go by and the Fixes are committed as in the
 * trial, since a random chart that is deployed before its Fix does other things than one that is deployed after it.
 */
export const createBystander =
  ({ mended, course }) =>
  ({ teams }) => ({
    ...{ told: [], mended, course, rehearse() {}, invoke() {}, catchUp() {} },
    async migrate(reached) {
      const fixedBy = ({ mends = [] }) => teams.filter(({ app }) => mends.includes(app.copyOf));
      const lastFix = course.findLastIndex((one) => fixedBy(one).length > 0);
      const mending = [];
      for (const [index, one] of course.entries()) {
        const pause = one.at - (course[index - 1] ?? one).at;
        await sleep(index <= lastFix ? pause : Math.min(pause, LONGEST_PAUSE_MS));
        if (one.step) reached(one.step);
        mending.push(...fixedBy(one).map((team) => sleep(team.app.lagMs).then(team.mend)));
      }
      await Promise.all(mending);
    },
  });
