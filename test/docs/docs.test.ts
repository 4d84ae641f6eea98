import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { CATALOGUE } from '../../src/findings/catalogue.ts';
import { generatedFiles, ROOT } from './generated.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

it('has the statechart, the flags, the findings and the schema as `npm run docs` writes them', async () => {
  for (const [path, text] of Object.entries(await generatedFiles())) expect(read(path), path).toBe(text);
});

it('has an entry for every finding code', () => {
  const headings = [...read('docs/findings.md').matchAll(/^### (.+)$/gm)].map(([, code]) => code);
  expect(headings.sort()).toEqual(Object.keys(CATALOGUE).sort());
});

it('links only to files that exist', () => {
  const pages = [
    'README.md',
    ...readdirSync(join(ROOT, 'docs'))
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ];
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, link]) => join(dirname(page), link)),
  );
  expect(links.length).toBeGreaterThan(5);
  expect(links.filter((link) => !existsSync(join(ROOT, link)))).toEqual([]);
});
