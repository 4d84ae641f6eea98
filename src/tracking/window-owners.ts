import { isRecord } from '../common/values.ts';
import type { ManagedFields } from '../kube/object.ts';
import { owns } from './difference.ts';
import { TOOL } from './id.ts';
import { isOurs, windowsOf, type Project } from './windows.ts';

// A project's windows are one field, so our first window takes the whole list from its field managers. A server-side
// apply would then conflict with us, or leave in force a window that Git no longer has. So the write that takes the list
// leaves a note of each of those managers in `managedFields`, from which any later command can give it back.

const NOTE = `${TOOL}/`;
const FIELD = 'f:syncWindows';

const entriesOf = ({ metadata }: Project): ManagedFields[] => metadata.managedFields ?? [];
const isNote = ({ manager = '' }: ManagedFields): boolean => manager.startsWith(NOTE);
const isSame = (one: ManagedFields, other: ManagedFields): boolean =>
  one.manager === other.manager && one.operation === other.operation && one.subresource === other.subresource;

export const ownsWindows = (entry: ManagedFields): boolean => owns(entry, ['spec', 'syncWindows']);
export const hasNotes = (project: Project): boolean => entriesOf(project).some(isNote);
const weOwn = (project: Project): boolean =>
  entriesOf(project).some((entry) => entry.manager === TOOL && ownsWindows(entry));

/** The field managers that write the project's spec, other than we. */
export const writersOf = (project: Project): ManagedFields[] =>
  entriesOf(project).filter((entry) => entry.manager !== TOOL && !isNote(entry) && owns(entry, ['spec']));

/** Whether a project has no window of ours any more, and still has us among the managers of its windows. */
export const isUnreturned = (project: Project): boolean =>
  (weOwn(project) || hasNotes(project)) && !windowsOf(project).some(isOurs);

/** The project's `managedFields` with a note of those who own its windows now, if anyone else does. */
export function withOwnersNoted(project: Project): ManagedFields[] | undefined {
  const owners = writersOf(project).filter(ownsWindows);
  // The API server drops an entry that owns nothing.
  const notes = owners.map((entry) => ({ ...entry, manager: NOTE + entry.manager, fieldsV1: { 'f:spec': {} } }));
  return notes.length > 0 ? [...entriesOf(project).filter((entry) => !isNote(entry)), ...notes] : undefined;
}

/** The project's `managedFields` without the notes, and with the windows handed from us to the heirs. */
export function returned(project: Project, heirs?: ManagedFields[]): ManagedFields[] {
  const noted = entriesOf(project)
    .filter(isNote)
    .map((note) => ({ ...note, manager: note.manager?.slice(NOTE.length), fieldsV1: {} }));
  const owners = weOwn(project) ? (heirs ?? noted) : [];
  const present = entriesOf(project).filter((entry) => !isNote(entry));
  // A manager that owned nothing but the windows has lost its whole entry.
  const entries = [...present, ...owners.filter((owner) => !present.some((entry) => isSame(entry, owner)))].flatMap(
    (entry) => {
      const isHeir = owners.some((owner) => isSame(entry, owner));
      if (!isHeir && entry.manager !== TOOL) return entry;
      const { 'f:spec': had, ...others } = isRecord(entry.fieldsV1) ? entry.fieldsV1 : {};
      const { [FIELD]: _, ...spec } = isRecord(had) ? had : {};
      if (isHeir) spec[FIELD] = {};
      const fieldsV1 = Object.keys(spec).length > 0 ? { ...others, 'f:spec': spec } : others;
      return Object.keys(fieldsV1).length > 0 ? { ...entry, fieldsV1 } : [];
    },
  );
  // To the API server an empty list means no change.
  return entries.length > 0 ? entries : [{}];
}
