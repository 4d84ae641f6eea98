import { blocker, warning, type Entry } from './entry.ts';

const PIN =
  'Pin the value in Git, as with an existing Secret, or list it under ignoreDifferences with RespectIgnoreDifferences=true.';

/** Findings about what a new render of an app would change. Each change of the method renders every app anew. */
export const RENDER_CODES = {
  'may-render-at-random': warning({
    title: 'An app with auto-sync may render differently each time',
    reason:
      'Each change of the tracking method renders every app anew, and auto-sync applies what comes out, such as a new random password. The status of this app does not show that it renders the same each time.',
    fix: '`argocd-retrack audit --probe` settles it with a short-lived copy of the Application, and so does `run` before it stamps anything.',
  }),
  'renders-at-random': blocker({
    title: 'An app with auto-sync renders differently each time',
    reason:
      'A copy of the Application, rendered at the same revision, differs from objects that the app itself shows as Synced. Auto-sync can apply such values after a change of the tracking method, as it can after an unrelated commit or when the manifest cache expires. The copy has another name, so it cannot see a file `.argocd-source-APP.yaml`, such as the Image Updater writes, and a plugin is told that other name.',
    fix: `${PIN} To let auto-sync apply the new values, or if the only cause is a file that the probe cannot see, use \`--accept renders-at-random=APP\`.`,
  }),
  'probe-failed': blocker({
    title: 'An app with auto-sync could not be probed',
    reason:
      'Each change of the tracking method renders every app anew, and auto-sync applies what comes out. Neither its status nor a copy of the Application could show that this app renders the same each time.',
    fix: 'Remove the cause and run again. If you know that the app renders nothing at random, use `--accept probe-failed=APP`.',
  }),
  'probe-left': warning({
    title: 'A probe is in the cluster',
    reason:
      'A run is probing now, or was killed while it did. A probe is a copy of an Application that is paused or is being deleted, so it syncs nothing. Its finalizer keeps it until that is taken off.',
    fix: '`argocd-retrack run`, `resume` or `audit --probe` removes it. To do that by hand, take off its finalizers and then delete it. Do not lift its pause or sync it.',
  }),
  'exported-manifest': blocker({
    title: 'An app with auto-sync has the last-applied annotation in Git',
    reason:
      'The manifest was exported from a cluster. The object is Synced only while its own annotation is the same text, and the tracking label and id are part of that text. Once they change, the app syncs itself, and with self-heal it does so without end.',
    fix: 'Remove the annotation kubectl.kubernetes.io/last-applied-configuration from the manifest in Git.',
  }),
  'export-unchecked': warning({
    title: 'The manifests of an app with auto-sync could not be checked before the flip',
    reason:
      'If one of them has the last-applied annotation in Git, the app syncs itself once its tracking metadata changes, and with self-heal it does so without end.',
    fix: 'Search its manifests for kubectl.kubernetes.io/last-applied-configuration, and remove that annotation in Git.',
  }),
} satisfies Record<string, Entry>;
