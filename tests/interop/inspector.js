// The Inspector's check that every tool's schema is one that clients can use.

import assert from "node:assert/strict";

import { runInstalled } from "./programs.js";

const ERAS = { "2025-11-25": "legacy", "2026-07-28": "modern" };

export async function checkSchemas(keeper, version) {
  const target = [keeper.url, "--header", `Authorization: ${keeper.headers.authorization}`, "--stored-auth-only"];
  const options = ["--protocol-era", ERAS[version], "--method", "tools/list", "--strict"];
  const { ok, stdout, stderr } = await runInstalled(keeper, "mcp-inspector", ["--cli", ...target, ...options]);
  // A warning leaves the exit status at 0, and shows only on stderr.
  assert.deepEqual({ ok, stderr }, { ok: true, stderr: "" });
  assert.ok(JSON.parse(stdout).tools.some(({ name }) => name === "codekeeper_get_file"));
}
