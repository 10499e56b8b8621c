// An agent's everyday work, through the TypeScript SDK's client.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { PICTURE } from "./keeper.js";

export const TRANSPORTS = {
  stdio: ({ stdio }) => new StdioClientTransport({ ...stdio, stderr: "ignore" }),
  HTTP: ({ url, headers }) => new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }),
};

const NEGOTIATION = { "2025-11-25": "legacy", "2026-07-28": { pin: "2026-07-28" } };
// More than two answers hold, in characters that JSON, UTF-8 and UTF-16 each count differently.
const TEXT = Array.from({ length: 12_000 }, (_, n) => `שורה ${n}: "quoted" \\ 😀 \u2028 סוף\r\n`).join("");

export async function checkClient(transport, version) {
  const client = new Client({ name: "interop", version: "1" }, { versionNegotiation: { mode: NEGOTIATION[version] } });
  try {
    await client.connect(transport);
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    const call = await caller(client);
    await saveEditAndRead(call);
    await workAcrossFiles(call);
    await seePicture(client);
  } finally {
    await client.close();
  }
}

async function caller(client) {
  const { tools } = await client.listTools();
  const budget = tools.find(({ name }) => name === "codekeeper_get_file")._meta["anthropic/maxResultSizeChars"];

  return async (name, args, isError = false) => {
    const result = await client.callTool({ name, arguments: args });
    assert.equal(result.isError ?? false, isError);
    assert.ok(Buffer.byteLength(result.content[0].text) <= budget);
    return JSON.parse(result.content[0].text);
  };
}

async function saveEditAndRead(call) {
  const file_name = `בדיקה/${randomUUID()}.txt`;
  const saved = await call("codekeeper_save_file", { file_name, code: TEXT });
  assert.equal(saved.file.content_sha256, createHash("sha256").update(TEXT).digest("hex"));

  const edit = { file_name, old_string: "שורה 7000:", new_string: "נערך:" };
  const guarded = { ...edit, expected_content_sha256: saved.file.content_sha256 };
  assert.equal((await call("codekeeper_edit_file", { ...edit, dryrun: true }, true)).error, "invalid_arguments");
  assert.equal((await call("codekeeper_edit_file", guarded)).file.version, 2);
  assert.equal((await call("codekeeper_edit_file", guarded)).error, "conflict");

  let answer = await call("codekeeper_get_file", { file_name });
  assert.equal(answer.error, "answer_too_large");
  const pieces = [];
  while (answer.next) {
    answer = await call(answer.next.tool, answer.next.arguments);
    assert.ok(pieces.push(answer.file.code) < 10, "next leads on for ever");
  }
  assert.ok(pieces.length > 2);
  assert.ok(pieces.join("\n") === TEXT.replace(edit.old_string, edit.new_string), "the text came back changed");
}

async function workAcrossFiles(call) {
  const prefix = `${randomUUID()}/`;
  const [home, plan, file_pattern] = [`${prefix}home.md`, `${prefix}plan.md`, `${prefix}**`];
  const files = [
    { file_name: home, code: "[תוכנית](plan.md)\n" },
    { file_name: plan, code: "---\nstatus: open\n---\n# הפגישה\n" },
  ];
  await call("codekeeper_edit_files", { files });
  assert.equal((await call("codekeeper_search", { query: "מתי פגישה", file_pattern })).results[0].file_name, plan);
  assert.equal((await call("codekeeper_list_links", { file_name: plan })).links[0].file_name, home);

  const { change_id } = await call("codekeeper_replace_in_files", { old_string: "הפגישה", new_string: "x", file_pattern });
  await call("codekeeper_set_value", { file_name: plan, key: "status", value: '"done"' });
  assert.equal((await call("codekeeper_undo_changes", { change_id })).undone, 1);
  assert.equal((await call("codekeeper_grep_files", { query: "הפגישה", file_pattern })).total, 1);
  assert.equal((await call("codekeeper_list_files", { prefix, where: ["status=done"] })).files[0].file_name, plan);
}

async function seePicture(client) {
  const { content } = await client.callTool({ name: "codekeeper_get_file", arguments: { file_name: PICTURE.name } });
  assert.deepEqual(content[1], { type: "image", mimeType: "image/png", data: PICTURE.base64 });
}
