const verdict =
  (sort) =>
  (subject, fault, detail = undefined, what = undefined) => ({ sort, subject, fault, detail, what });

export const [harm, falseClean, falseAlarm] = ['harm', 'false clean', 'false alarm'].map(verdict);
