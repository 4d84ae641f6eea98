import type { CHANGE_CONTROL_FIELDS } from '../common/change-control.ts';
import type { Result } from '../common/result.ts';
import type { Execution } from '../machine/execute.ts';

export function changeControlOf(_execution: Execution): Pick<Result, keyof typeof CHANGE_CONTROL_FIELDS> {
  return {};
}
