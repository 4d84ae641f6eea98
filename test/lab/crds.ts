import { crd, crdWithSchema } from '../scenarios/manifests.ts';
import { needsSchemas } from './available.ts';

/** A CRD whose objects this Argo CD can sync with RespectIgnoreDifferences. It has a schema only where it must. */
export const syncableCrd = needsSchemas ? crdWithSchema : crd;
