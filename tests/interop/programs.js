import { execFile } from "node:child_process";
import { join } from "node:path";

import { WAIT_MS } from "./keeper.js";

// Runs the command of an installed package in the keeper's folder. A failure is a result, not an error.
export function runInstalled(keeper, name, args) {
  const program = join(import.meta.dirname, "node_modules/.bin", name);
  const options = { env: keeper.stdio.env, cwd: keeper.folder, timeout: WAIT_MS, maxBuffer: Infinity };
  return new Promise((resolve) => {
    execFile(program, args, options, (error, stdout, stderr) => resolve({ ok: !error, stdout, stderr }));
  });
}
