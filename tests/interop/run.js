// Started by scripts/interop.

import { after, describe, test } from "node:test";

import { checkConformance } from "./conformance.js";
import { checkSchemas } from "./inspector.js";
import { startKeeper, VERSIONS, WAIT_MS } from "./keeper.js";
import { checkClient, TRANSPORTS } from "./sdk.js";

// Left to itself, a signal would end this process without its exit hooks, and the server would live on.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const keeper = await startKeeper();
after(() => keeper.stop());

describe("protocol", { concurrency: true }, () => {
  for (const version of VERSIONS) {
    describe(version, { concurrency: false, timeout: 2 * WAIT_MS }, () => {
      test("conformance suite", (t) => checkConformance(t, keeper, version));
      test("Inspector, strict schemas", () => checkSchemas(keeper, version));
      for (const [name, transport] of Object.entries(TRANSPORTS)) {
        test(`TypeScript SDK over ${name}`, () => checkClient(transport(keeper), version));
      }
    });
  }
});
