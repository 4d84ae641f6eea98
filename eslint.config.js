import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The only files that may ask whether a run is a rollback. */
const KNOW_THE_DIRECTION = [
  'src/tracking/direction.ts',
  'src/state/reconcile.ts',
  'src/installation/inventory/work.ts',
  'src/machine/machine.ts',
  'src/machine/result/states.ts',
  'src/report/wording.ts',
];

const GOAL = ':matches([left.object.name="goal"], [left.object.property.name="goal"])';
const ASKING_THE_DIRECTION = [
  'BinaryExpression[right.value="rollback"]',
  'BinaryExpression[left.property.name="command"][right.value="run"]',
  `BinaryExpression${GOAL}[right.value="label"]`,
].map((selector) => ({ selector, message: 'Read what differs from the `Direction`, and add it there if it is new.' }));

export default defineConfig(
  { ignores: ['dist', '.tools'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  {
    files: ['src/**/*.ts', 'steps/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    // The in-memory ports are async only to fit their interface.
    rules: { '@typescript-eslint/require-await': 'off' },
  },
  {
    files: ['src/**/*.ts', 'steps/**/*.ts'],
    rules: { curly: ['error', 'multi-line'], 'no-duplicate-imports': ['error', { allowSeparateTypeImports: true }] },
  },
  {
    // These layers reach processes and the terminal only through ports, so that a rehearsal can replace both.
    files: ['src/**/*.ts', 'steps/**/*.ts'],
    ignores: ['src/{cli,cluster}/**'],
    rules: { 'no-restricted-imports': ['error', 'execa', 'inquirer', 'listr2', 'node:child_process'] },
  },
  {
    files: ['src/**/*.ts', 'steps/**/*.ts'],
    ignores: KNOW_THE_DIRECTION,
    rules: { 'no-restricted-syntax': ['error', ...ASKING_THE_DIRECTION] },
  },
);
