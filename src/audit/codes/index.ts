import { findingsOf } from '../../findings/finding.ts';
import { INSTALLATION_CODES } from './installation.ts';
import { OBJECT_CODES } from './objects.ts';
import { SELECTOR_CODES } from './selectors.ts';

export const AUDIT_CODES = { ...SELECTOR_CODES, ...OBJECT_CODES, ...INSTALLATION_CODES };

export const finding = findingsOf(AUDIT_CODES);
