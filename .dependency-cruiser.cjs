/** The floors of the house, from the top. A folder imports only from lower floors, and never from its neighbours. */
const FLOORS = [
  ['src/cli'],
  ['src/report', 'src/rehearsal'],
  ['src/machine'],
  ['steps'],
  ['src/audit', 'src/approval', 'src/marks', 'src/setting', 'src/apps'],
  ['src/installation'],
  ['src/state'],
  ['src/cluster', 'src/findings'],
  ['src/tracking'],
  ['src/common'],
];

const within = (folders) => `^(${folders.join('|')})/`;
const unlisted = { path: '^src/', pathNot: within(FLOORS.flat()) };
const error = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    error('no-circle', {}, { circular: true }),
    error('no-import-of-unlisted-folder', {}, unlisted),
    error('no-import-from-unlisted-folder', unlisted, {}),
    ...FLOORS.map((floor, at) =>
      error(
        'imports-only-from-lower-floors',
        { path: within(floor) },
        { path: within(FLOORS.slice(0, at + 1).flat()), pathNot: '^$1/' },
      ),
    ),
    error(
      'a-check-takes-data',
      { path: '^src/audit/' },
      { path: '^src/(state/|cluster/(?!commands)|installation/(session|inventory/(objects|scan))\\.ts)' },
    ),
  ],
  options: {
    includeOnly: '^(src|steps)/',
    // Type imports count too.
    tsPreCompilationDeps: true,
  },
};
