import { describe } from 'vitest';
import { followsTheTraces } from './traces.ts';

describe('the writes, findings and exit code are as recorded', followsTheTraces);
