// The official suite. All of it runs; the scenarios below are those that docs/reliability.md claims.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { runInstalled } from "./programs.js";

// A scenario can end without a failure by skipping its checks, so those that succeed are counted.
const CLAIMED = {
  "2025-11-25": {
    "server-initialize": { succeeded: 2 },
    ping: { succeeded: 2 },
    "tools-list": { succeeded: 3 },
    "resources-list": { succeeded: 2 },
    "prompts-list": { succeeded: 2 },
    "dns-rebinding-protection": { succeeded: 2 },
  },
  "2026-07-28": {
    "tools-list": { succeeded: 4 },
    "resources-list": { succeeded: 2 },
    "prompts-list": { succeeded: 2 },
    "sep-2164-resource-not-found": { succeeded: 4 },
    "dns-rebinding-protection": { succeeded: 2 },
    "http-header-validation": { succeeded: 14 },
    "server-sse-multiple-streams": { succeeded: 1 },
    "input-required-result-unsupported-methods": { succeeded: 2 },
    "server-stateless": {
      succeeded: 21,
      failed: [
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
      ],
    },
    caching: { succeeded: 8 },
  },
};

export async function checkConformance(t, keeper, version) {
  const results = await runSuite(keeper, version);
  for (const [scenario, claim] of Object.entries(CLAIMED[version])) {
    await t.test(claim.failed ? `${scenario}, in part` : scenario, () => {
      assert.ok(results.has(scenario), "the scenario did not run");
      assert.deepEqual(tally(results.get(scenario)), { failed: [], ...claim });
    });
  }
  await t.test(`no message breaks the protocol's schema in any of ${results.size} scenarios`, () => {
    const checks = [...results.values()].flat().filter(({ id }) => id === "wire-schema-valid");
    assert.notEqual(checks.length, 0);
    assert.deepEqual(checks.filter(isFault), []);
  });
}

// Each scenario's checks, by its name. The exit status says only that some scenario failed, which is known.
async function runSuite(keeper, version) {
  const folder = join(keeper.folder, version);
  const options = ["--url", keeper.openUrl, "--suite", "all", "--spec-version", version, "--output-dir", folder];
  await runInstalled(keeper, "conformance", ["server", ...options]);
  return new Map(
    readdirSync(folder).map((name) => [
      name.match(/^server-(.+)-\d{4}-\d\d-\d\dT/)[1],
      JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8")),
    ]),
  );
}

function tally(checks) {
  return {
    succeeded: checks.filter(({ status }) => status === "SUCCESS").length,
    failed: checks.filter(isFault).map(({ id }) => id),
  };
}

function isFault({ status }) {
  return status === "FAILURE" || status === "WARNING";
}
