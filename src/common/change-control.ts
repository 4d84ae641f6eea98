/** The fields of the result that a pipeline or a change review reads. */
export const CHANGE_CONTROL_FIELDS = {};
