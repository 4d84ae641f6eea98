import { REACTIONS } from './reactions-fixtures.ts';
import { OPERATORS } from './operators-fixtures.ts';
import { CHANGE_CONTROL } from './change-control-fixtures.ts';
import { DIAGNOSIS } from './diagnosis-fixtures.ts';
import { HANDOVER } from './handover-fixtures.ts';
import { LADDER } from './ladder-fixtures.ts';
import { RELEASED } from './released-fixtures.ts';
import { RENDERS } from './renders-fixtures.ts';
import { INSTALLATION } from './installation-fixtures.ts';
import { OBJECTS } from './objects-fixtures.ts';
import { REVIEW } from './review-fixtures.ts';
import { SELECTORS } from './selectors-fixtures.ts';
import { SYNC } from './sync-fixtures.ts';

/** For each finding code, something that raises it. */
export const FIXTURES = {
  ...SELECTORS,
  ...OBJECTS,
  ...INSTALLATION,
  ...DIAGNOSIS,
  ...REVIEW,
  ...RENDERS,
  ...LADDER,
  ...HANDOVER,
  ...RELEASED,
  ...SYNC,
  ...OPERATORS,
  ...REACTIONS,
  ...CHANGE_CONTROL,
};
