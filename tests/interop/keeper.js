// A CodeKeeper of the checks' own: a temporary home, a server on loopback, and a proxy that adds its token.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const VERSIONS = ["2025-11-25", "2026-07-28"];
export const WAIT_MS = 120_000;
export const PICTURE = {
  name: "dots.png",
  base64: "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAIAAAB7QOjdAAAAD0lEQVR42mP8z8DAwMAAAAYIAQFyPMoyAAAAAElFTkSuQmCC",
};

const LOOPBACK = "127.0.0.1";
const COMMAND = join(import.meta.dirname, "../../.venv/bin/codekeeper");

export async function startKeeper() {
  const folder = mkdtempSync(join(tmpdir(), "codekeeper-interop-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  // Nothing else is inherited, so no setting of whoever runs this can lead to their store or their clients' files.
  const env = { PATH: process.env.PATH, HOME: folder, CODEKEEPER_HOME: join(folder, "data") };
  const created = await promisify(execFile)(COMMAND, ["token", "create", "--write"], { env });
  const headers = { authorization: `Bearer ${created.stdout.trim()}` };
  execFileSync(COMMAND, ["put", PICTURE.name], { env, input: Buffer.from(PICTURE.base64, "base64") });

  const port = await freePort();
  const server = spawn(COMMAND, ["serve", "--host", LOOPBACK, "--port", port], { env, stdio: "ignore" });
  process.on("exit", () => server.kill());
  await untilHealthy(server, `http://${LOOPBACK}:${port}/healthz`);
  const proxy = await listening(createServer(forwardTo(port, headers)));

  return {
    folder,
    headers,
    stdio: { command: COMMAND, args: ["stdio"], env },
    url: `http://${LOOPBACK}:${port}/mcp`,
    openUrl: `http://${LOOPBACK}:${proxy.address().port}/mcp`,
    async stop() {
      proxy.close().closeAllConnections();
      if (server.kill()) await once(server, "exit");
    },
  };
}

// Host and Origin pass as they came, so that it is the server that judges them.
function forwardTo(port, added) {
  return (incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, ...Object.entries(added).flat()];
    const options = { host: LOOPBACK, port, method: incoming.method, path: incoming.url, headers, agent: false };
    const upstream = request(options, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      answer.pipe(outgoing);
    });
    upstream.on("error", () => outgoing.destroy());
    outgoing.on("close", () => upstream.destroy());
    incoming.pipe(upstream);
  };
}

async function listening(server) {
  await once(server.listen(0, LOOPBACK), "listening");
  return server;
}

async function freePort() {
  const server = await listening(createServer());
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function untilHealthy(server, url) {
  const deadline = Date.now() + WAIT_MS;
  while (!(await fetch(url).catch(() => null))?.ok) {
    if (server.exitCode !== null || Date.now() > deadline) throw new Error("codekeeper serve did not start");
    await sleep(100);
  }
}
