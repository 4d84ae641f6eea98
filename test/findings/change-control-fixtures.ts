export const CHANGE_CONTROL = {};
