import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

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
);
