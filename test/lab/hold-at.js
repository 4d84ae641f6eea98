// Loaded into the CLI, it blocks the process once it has printed what the file LAB_HOLD_FILE describes, until that file
// is gone. A step can take less time than a busy test needs to read a line and send a signal.
import { existsSync, readFileSync } from 'node:fs';

const file = process.env.LAB_HOLD_FILE;
const write = process.stderr.write.bind(process.stderr);
process.stderr.write = (text, ...rest) => {
  const written = write(text, ...rest);
  if (existsSync(file) && new RegExp(readFileSync(file, 'utf8')).test(String(text))) {
    while (existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  }
  return written;
};
