import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { writesIn } from "../../cli/history.ts";
import { request } from "../../valkey/client/reports.ts";

const WRITE = '{"write":{"command":"FLUSHALL"}}\n';

/** Reads a reply that has this text, and then ends or loses its connection. */
async function read(text, { breaks } = {}) {
  await using server = createServer((_, response) =>
    response.write(text, () => breaks ? response.destroy() : response.end())
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const archiver = { host: "127.0.0.1", port: server.address().port };
  return await Array.fromAsync(writesIn(await request(archiver, "/", AbortSignal.timeout(10_000))));
}

Deno.test("a history is whole only with its last line", async () => {
  assert.deepEqual(await read(`${WRITE}{"end":true}\n`), [{ command: "FLUSHALL" }]);
  await assert.rejects(read(`${WRITE}{"error":"the store is down"}\n`), /the store is down/);
  await assert.rejects(read(WRITE), /stopped before the end/);
  for (const text of [WRITE, `${WRITE}{"wri`]) {
    await assert.rejects(read(text, { breaks: true }), /stopped before the end/);
  }
});
