import type { App } from '../tracking/app.ts';
import type { Origin } from '../tracking/sources.ts';

/** Whoever changes argocd-cm in our place. Each rung of the ladder is then a commit of theirs. */
export type Owner = Source &
  (
    | { is: 'app'; app: App; /** The sources that the commits go to. */ origins: Origin[] }
    | { is: 'helm'; release: string }
    /** Flux, Terraform or another Argo CD, by the name of its field manager. */
    | { is: 'tool'; manager: string }
    | { is: 'policy'; refusal: string }
    /** `--handover`, where we see no owner. */
    | { is: 'asked' }
  );

/** Where the owner keeps the settings, as far as that is known. */
export interface Source {
  /** It follows "in", as in "in values.yaml of that repository". */
  place?: string;
  /** They are values of the argo-cd chart. Without this, they are in a manifest. */
  chart?: {
    /** The chart's name, which is its alias if it has one. */
    name: string;
    /** The values go under that name, as for a dependency. */
    nested: boolean;
    /** Whether it is a dependency could not be seen, so `nested` is the likelier case. */
    guessed: boolean;
  };
}
