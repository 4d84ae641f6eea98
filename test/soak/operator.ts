import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { STEPS } from './draw.ts';

const SETTLE = ['--settle', '1s'];
const MOST_TRIES = 8;

const openBlockers = ({ json }) => json?.findings.filter((one) => one.severity === 'blocker' && !one.accepted) ?? [];
const acceptanceOf = ({ code, app }) => (app ? `${code}=${app}` : code);

/** The person at the keyboard, who accepts each blocker, and goes on after each kill. `told` keeps every answer. */
export async function createOperator(lab, { run, projects }) {
  const told = [];
  const accepted = new Set(run.accepts === 'beforehand' ? ['wipe-not-defused'] : []);
  const kills = [...run.kills];
  const planFile = join(lab.dir, 'plan.json');
  // An earlier release, in RETRACK_BIN, lacks some flags.
  const help = (await lab.cli(['rehearse', '--help'])).stdout;
  const isNew = help.includes('--allow-new-apps');
  const sync = ['--sync', run.sync === 'none' && !isNew ? 'canary' : run.sync];
  const choices = () => [...sync, ...SETTLE, ...[...accepted].flatMap((one) => ['--accept', one])];

  function accept(result) {
    const known = accepted.size;
    for (const blocker of openBlockers(result))
      if (blocker.code !== 'plan-differs') accepted.add(acceptanceOf(blocker));
    return accepted.size > known;
  }

  async function rehearse() {
    const result = await lab.cli(['rehearse', '--to', run.to, ...choices(), ...(isNew ? ['--allow-new-apps'] : [])]);
    if (accept(result)) return rehearse();
    writeFileSync(planFile, result.stdout);
    return result;
  }

  async function invoke(words, reached = () => {}) {
    const cli = await lab.start([...words, '--timeout', '90s']);
    let ended = false;
    for (const step of STEPS) {
      void cli.printed(new RegExp(`\\[${step}\\] started`)).then(async (started) => {
        if (!started) return;
        reached(step);
        const kill = kills.find((one) => one.step === step);
        if (!kill) return;
        await sleep(kill.afterMs);
        if (ended) return;
        kills.splice(kills.indexOf(kill), 1);
        cli.kill(kill.signal);
      });
    }
    const result = { words, ...(await cli.result) };
    ended = true;
    told.push(result);
    return result;
  }

  /** Gives one command, and whatever it takes to get that to its end. */
  async function carryOut(flags, reached) {
    const start = () => [
      ...['run', '--yes', ...flags],
      ...(run.course === 'plan' && isNew ? ['--plan', planFile] : ['--to', run.to, ...choices()]),
    ];
    let words = start();
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const result = await invoke(words, reached);
      if (result.signal || result.exitCode === 130) words = ['resume', '--yes', ...flags];
      else if (!accept(result) && result.json?.stopReason !== 'plan-differs') return result;
      else {
        if (run.course === 'plan') await rehearse();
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
        ['--until', 'thaw'],
      ],
    };
    for (const flags of stops[run.course] ?? []) await carryOut(flags, reached);
    return carryOut([], reached);
  }

  return { told, rehearse, migrate, invoke };
}
