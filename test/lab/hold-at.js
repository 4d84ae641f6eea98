// Loaded into the CLI, it blocks the process for as long as the file LAB_HOLD_FILE describes what it has just printed.
// A step can take less time than a busy test needs to read a line and send a signal.
import { readFileSync } from 'node:fs';

const file = process.env.LAB_HOLD_FILE;
const write = process.stderr.write.bind(process.stderr);

/** The file is read in one call, because the test can remove it between any two. */
function isHeldAt(text) {
  try {
    return new RegExp(readFileSync(file, 'utf8')).test(text);
  } catch (error) {
    if (error.code === 'ENOENT') return false;
    throw error;
  }
}

process.stderr.write = (text, ...rest) => {
  const written = write(text, ...rest);
  while (isHeldAt(String(text))) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  return written;
};
