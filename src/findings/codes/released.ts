import { warning, type Entry } from './entry.ts';

/** Findings about the sync windows that releases up to 0.3.0 wrote. */
export const RELEASED = {
  'freeze-left': warning({
    title: 'An earlier release has left deployments frozen',
    reason: 'Its deny window stops syncs in these projects.',
    fix: 'Go on with `argocd-retrack resume`, which puts the ignore rule in before it lifts the freeze. If that cannot be done, `argocd-retrack release --all` shows what auto-sync would deploy, and asks.',
    outcome: 'attention',
  }),
  'app-held': warning({
    title: 'An earlier release has left an app held',
    reason: 'Its deny window stops auto-sync, which would otherwise have acted only because of the migration.',
    fix: 'It depends on the reason, which `argocd-retrack status` gives. `release APP` shows what auto-sync will do, and asks.',
    outcome: 'attention',
  }),
  'windows-still-ours': warning({
    title: "A project's sync windows are still in our name",
    reason:
      'Version 0.2.0 stayed their field manager, as does a command that is killed while it lifts the last window. A server-side apply then conflicts, or leaves in force a window that was taken out of Git.',
    fix: '`argocd-retrack release --all` gives them back.',
    outcome: 'attention',
  }),
  'windows-unowned': warning({
    title: "It is not known who had a project's sync windows",
    reason:
      'They are no longer in our name. An applier that was given them in error would delete them, so nobody was. An apply that has windows takes them over, but one that has none leaves them in force.',
    fix: 'Compare the windows with their source, and remove by hand any that it no longer has. If it has them, apply it once.',
  }),
} satisfies Record<string, Entry>;
