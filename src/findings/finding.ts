import { z } from 'zod';
import { nameOf, objectRef, type ObjectRef } from '../common/kube-object.ts';
import { commandLine } from '../common/text.ts';
import type { ClassifiedObject } from '../tracking/classify.ts';

export const findingSchema = z.object({
  code: z.string().describe('Stable; `argocd-retrack explain CODE` describes it.'),
  severity: z.enum(['blocker', 'warning', 'info']),
  message: z.string(),
  fix: z.string(),
  app: z.string().optional().describe('namespace/name'),
  project: z.string().optional().describe('The project of that app.'),
  object: objectRef.optional().describe('The thing to fix: for a selector, the object that holds it.'),
  related: z.array(objectRef).optional().describe('For a selector, every object that it stops or starts matching.'),
  file: z.string().optional(),
  line: z.number().optional(),
  commands: z.array(z.string()).optional().describe('Commands for a person to choose from. The tool runs none.'),
  path: z.string().optional().describe('For a selector, where it is in the object that holds it.'),
  curedByLabel: z.boolean().optional().describe('`--to annotation+label` would remove this finding.'),
  accepted: z.boolean().optional(),
  sideEffect: z.boolean().optional().describe('It is about a change to something that one of our objects owns.'),
});

export type Finding = z.infer<typeof findingSchema>;

export const SEVERITIES: Finding['severity'][] = ['blocker', 'warning', 'info'];

/** What all findings of one code have in common. */
export interface Entry {
  severity: Finding['severity'];
  title: string;
  reason: string;
  fix: string;
  /** Keeping the label removes it, and its fix says so. */
  curedByLabel?: true;
  /** What it makes of the outcome, beyond what its severity does. */
  outcome?: 'attention' | 'incomplete';
}

type Text = Omit<Entry, 'severity'>;
export const blocker = (text: Text): Entry => ({ severity: 'blocker', ...text });
export const warning = (text: Text): Entry => ({ severity: 'warning', ...text });
export const info = (text: Text): Entry => ({ severity: 'info', ...text });

export const KEEP_LABEL = 'Keep the label with `--to annotation+label`';

/** Gives the function that makes the findings of these codes. In a fix, `--accept` gets the object or the app filled in. */
export function findingsOf<Code extends string>(codes: Record<Code, Entry>) {
  return (code: Code, message: string, details: Partial<Omit<Finding, 'code' | 'message'>> = {}): Finding => {
    const { severity, fix: general, curedByLabel } = codes[code];
    const { object, app } = details;
    const fix = general.replace(/--accept [\w-]+=(OBJECT|APP)/, (flag, scope) => {
      const subject = scope === 'APP' ? app : object;
      return subject ? accepting(code, subject) : flag;
    });
    return { code, severity, message, fix, ...(curedByLabel && !details.fix && { curedByLabel }), ...details };
  };
}

/** The details of a finding about one object. */
export const about = ({ app, ref }: ClassifiedObject) => ({ app: app?.name, object: ref });

/** The flag that accepts a finding about this app, or about this object and not its namesakes on other clusters. */
export function accepting(code: string, subject: ObjectRef | string): string {
  const scope = typeof subject === 'string' ? subject : `${subject.cluster}:${nameOf(subject)}`;
  return commandLine(['--accept', `${code}=${scope}`]);
}
