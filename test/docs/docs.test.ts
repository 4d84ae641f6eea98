import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { TESTED_VERSIONS } from '../../src/audit/codes/installation.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { KNOWN_OPERATORS } from '../../src/installation/operators/known-operators.ts';
import { CATALOGUE } from '../../steps/catalogue.ts';
import { movesFrom, pathsOf, placeOf } from '../machine/drive.ts';
import { generatedFiles, ROOT } from './generated.ts';
import { idOf } from './runbook.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'docs/job/README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

it('has the statechart, the flags, the findings and the schema as `npm run docs` writes them', async () => {
  for (const [path, text] of Object.entries(await generatedFiles())) expect(read(path), path).toBe(text);
});

it('draws every move that the machine makes when it is driven, and no other', () => {
  const page = read('docs/architecture.md');
  const arrows = [...page.matchAll(/^ +(\w+) --> (\w+)/gm)].map(([, from, to]) => ({ from, to }));
  const choices = new Set([...page.matchAll(/state (\w+) <<choice>>/g)].map(([, id]) => id));
  const initials = [...page.matchAll(/\[\*\] --> (\w+)/g)].map(([, id]) => id);
  /** The steps to which an arrow leads, through choices and into nested states. */
  const stepsAt = (id) => {
    if (choices.has(id)) return arrows.filter(({ from }) => from === id).flatMap(({ to }) => stepsAt(to));
    return [initials.find((initial) => initial.startsWith(`${id}_`)) ?? id];
  };
  const drawn = arrows
    .filter(({ from }) => !choices.has(from) && from !== 'running')
    .flatMap(({ from, to }) => stepsAt(to).map((step) => `${from} ${step}`));

  const paths = [pathsOf('audit'), pathsOf('audit', { probe: true }), pathsOf('verify'), pathsOf('migrate')];
  const reached = new Set(paths.flat(2));
  const made = [...reached].flatMap((from) =>
    movesFrom(from).flatMap(({ failed, to }) => (failed ? [] : `${idOf(placeOf(from))} ${idOf(placeOf(to))}`)),
  );

  expect(made).toContain('writing_review writing_flip');
  expect(new Set(drawn)).toEqual(new Set(made));
  expect(arrows).toContainEqual({ from: 'running', to: 'wind_down' });
});

it('has an entry for every finding code', () => {
  const headings = [...read('docs/findings.md').matchAll(/^### (.+)$/gm)].map(([, code]) => code);
  expect(headings.sort()).toEqual(Object.keys(CATALOGUE).sort());
});

it('links only to files and headings that exist', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  expect(links.length).toBeGreaterThan(5);
  expect(links.filter(isBroken)).toEqual([]);
});

it('shows only commands and flags that the program has', () => {
  const { commands } = buildProgram(async () => {});
  const lines = PAGES.flatMap((page) => [...read(page).matchAll(/(?:^|^\$ |`)argocd-retrack (\w+)([^`|#>\n]*)/gm)]);
  const isWrong = ([, name, rest]) => {
    const flags = commands
      .find((command) => command.name() === name)
      ?.options.flatMap(({ long, short }) => [long, short]);
    return !flags || rest.split(' ').some((word) => /^--?\w/.test(word) && !flags.includes(word));
  };
  expect(lines.length).toBeGreaterThan(20);
  expect(lines.filter(isWrong).map(([line]) => line)).toEqual([]);
});

it('says on the page about operators what each one that reacts will do', () => {
  const rows = read('docs/operators.md').split('\n');
  const reacting = KNOWN_OPERATORS.filter(({ stamp, label }) => stamp || label).map(({ operator }) => operator);
  expect(reacting.filter((operator) => !rows.some((row) => row.startsWith(`| ${operator}: `)))).toEqual([]);
});

it('names in the README the versions that the program calls tested', () => {
  expect(/tested on (.*?), with Kubernetes/.exec(read('README.md'))[1].split(/, | and /)).toEqual(TESTED_VERSIONS);
});
