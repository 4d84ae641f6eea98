import { RetrackError, type Fault } from '../common/errors.ts';
import { passingCause } from '../tracking/application.ts';

const LOG_IN = 'Log in with `argocd login`, set ARGOCD_SERVER and ARGOCD_AUTH_TOKEN, or use --core.';
const TRY_AGAIN = 'Check that Argo CD is up and that `argocd app list` works, then try again.';
const SEE_APP = 'Correct what the conditions of the app name, which `argocd app get` shows, then try again.';

/** Argo CD reports a destination cluster's status code as its own, so only the message shows which one failed. */
const FROM_DESTINATION = /desc = error (getting|patching) resource: |Failed to load live state/;
const APP_CONDITION = /ComparisonError|InvalidSpecError/;

/** Matches transient failures. Messages quote names and manifests, so a bare "timeout" or "502" must not match. */
const PASSING = new RegExp(
  [
    'code = (Unavailable|DeadlineExceeded|ResourceExhausted)',
    'connection (refused|reset)|broken pipe|dial (tcp|unix) |(: |= |^|unexpected )EOF$',
    '(i/o|handshake|pool|request) timeout|timed out|Timeout exceeded|deadline exceeded',
    '(status|status code|HTTP(/[\\d.]+)?)[ :=]+(429|50[0234])\\b|received from server: (429|50[0234])\\b',
    'Too Many Requests|Bad Gateway|Service Unavailable|Gateway Time-?out|unable to handle the request',
  ].join('|'),
  'i',
);

/**
 * The CLI uses one exit code for nearly every failure, so its message decides. The first row whose patterns all match
 * wins.
 */
const FAILURES: [RegExp[], Fault, string][] = [
  [[APP_CONDITION, /code = (Unavailable|DeadlineExceeded)/], 'transient', TRY_AGAIN],
  [[APP_CONDITION], 'refused', SEE_APP],
  [[/admission webhook|AdmissionPolicy/], 'refused', 'Exempt the object from that policy, or correct the object.'],
  [
    [FROM_DESTINATION, /code = (Unauthenticated|PermissionDenied)|Unauthorized|getting credentials|oauth2:/],
    'forbidden',
    "The app's cluster turned Argo CD away. Renew Argo CD's credentials or rights there, then try again.",
  ],
  [
    [/code = Unauthenticated|token is expired|invalid session|no session information|address unspecified|oauth2:/i],
    'terminal',
    LOG_IN,
  ],
  [[/has been modified|failed to patch Secret/i], 'conflict', TRY_AGAIN],
  [[/message larger than max/], 'refused', 'Raise ARGOCD_GRPC_MAX_SIZE_MB, for the CLI and the server.'],
  [[/PermissionDenied|permission denied/i], 'forbidden', "Grant it in Argo CD's RBAC; see docs/permissions.md."],
  [[/key is missing|no matching resource|not found as part of|code = NotFound/i], 'missing', TRY_AGAIN],
  [[/error getting cached app/], 'transient', "Check that Argo CD's Redis is up, then try again."],
  [[PASSING], 'transient', TRY_AGAIN],
];

/** The error for a call of the argocd CLI that failed. */
export function argocdFailure(words: string[], stderr: string): RetrackError {
  const said = lastMessage(stderr);
  const [, fault = 'refused', remedy = TRY_AGAIN] =
    FAILURES.find(([patterns]) => patterns.every((pattern) => pattern.test(said))) ?? [];
  const what = remedy === LOG_IN ? 'argocd is not logged in' : `\`argocd ${words.slice(0, 3).join(' ')}\` failed`;
  return new RetrackError(`${what}: ${said.slice(0, 1000)}`, remedy, fault);
}

/** Whether Argo CD itself answered, and what failed was its call to the app's cluster. */
export function isFromDestination({ message }: RetrackError): boolean {
  return FROM_DESTINATION.test(message);
}

/** Whether the repo server has answered that the app does not render, for a cause that takes a commit or an edit to mend. */
export function isFromContent({ fault, message }: RetrackError): boolean {
  return fault === 'refused' && /code = Unknown/.test(message) && !passingCause(message);
}

/** Whether the connection to Argo CD failed, or Argo CD's own cache did. */
export function isFromArgo({ message }: RetrackError): boolean {
  return /code = Unavailable|establish connection|error getting cached app/.test(message);
}

/** Returns the message of the last log line. Logs are JSON from 3.0 on, and `key="value"` text before. */
function lastMessage(stderr: string): string {
  const line = stderr.trim().split('\n').at(-1) ?? '';
  const quoted = /(?:"msg":|\bmsg=)("(?:[^"\\]|\\.)*")/.exec(line)?.[1];
  return (quoted?.slice(1, -1).replace(/\\(["\\])/g, '$1') ?? line) || 'it gave no reason';
}
