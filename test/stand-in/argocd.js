#!/usr/bin/env node
// The `argocd` executable of the stand-in: it hands its arguments to the test process, and prints the answer.
try {
  const response = await fetch(`http://${process.env.ARGOCD_SERVER}`, {
    method: 'POST',
    body: JSON.stringify(process.argv.slice(2)),
  });
  (response.ok ? process.stdout : process.stderr).write(await response.text());
  process.exitCode = response.ok ? 0 : 20;
} catch {
  process.stderr.write('connection refused\n');
  process.exitCode = 20;
}
