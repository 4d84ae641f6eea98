/** A file may import from its own folder and from the folders listed after it. */
const LAYERS = [
  'src/cli',
  'src/demo',
  'src/rehearsal',
  'src/report',
  'src/machine',
  'steps',
  'src/gate',
  'src/plan',
  'src/checks',
  'src/probe',
  'src/released',
  'src/setting',
  'src/sync',
  'src/marks',
  'src/reactions',
  'src/inventory',
  'src/installation',
  'src/session',
  'src/state',
  'src/options',
  'src/cluster',
  'src/findings',
  'src/operators',
  'src/selectors',
  'src/tracking',
  'src/kube',
  'src/common',
];

const within = (folders) => `^(${folders.join('|')})/`;
const unlisted = { path: '^src/', pathNot: within(LAYERS) };

module.exports = {
  forbidden: [
    { name: 'no-circle', severity: 'error', from: {}, to: { circular: true } },
    { name: 'no-import-of-unlisted-folder', severity: 'error', from: {}, to: unlisted },
    { name: 'no-import-from-unlisted-folder', severity: 'error', from: unlisted, to: {} },
    ...LAYERS.slice(1).map((folder, above) => ({
      name: 'no-upward-import',
      severity: 'error',
      from: { path: within([folder]) },
      to: { path: within(LAYERS.slice(0, above + 1)) },
    })),
  ],
  options: {
    includeOnly: '^(src|steps)/',
    // Type imports count too.
    tsPreCompilationDeps: true,
  },
};
