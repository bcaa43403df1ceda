import assert from "node:assert/strict";
import { join } from "node:path";
import { FILES } from "../../resources/valkey/agent_protocol.ts";
import { USERS } from "../../resources/valkey/security/acl.ts";
import {
  authorityWarning,
  materialError,
  normalizePem,
} from "../../resources/valkey/security/certificate.ts";
import { Connection } from "../../valkey/client/connection.ts";
import { authority } from "../authority.ts";
import { freePort } from "../programs.ts";
import { Sidecar } from "./sidecar.ts";

Deno.test("valkey-cli verifies the server with the copy of ca.crt, unless Valet warns that it lacks the root", async () => {
  await using pod = await Sidecar.start({}, freePort());
  const [root, stranger] = [await authority(), await authority({ name: "CN=Stranger" })];
  const issued = await (await authority({ name: "CN=Sub", parent: root })).issue();
  const [leaf, intermediate] = issued["tls.crt"].split(/(?=-----BEGIN)/);
  const cases = {
    "two roots with no line break between them": [stranger.root.trim() + root.root, true],
    "the intermediate and its root": [intermediate + root.root, true],
    "the intermediate alone": [intermediate, false],
    "the intermediate and another root": [intermediate + stranger.root, false],
    "the server's own certificate": [leaf, false],
  };
  for (const [name, [given, verifies]] of Object.entries(cases)) {
    const material = { ...issued, "ca.crt": given };
    assert.equal(materialError(material, Date.now()), undefined, name);
    const copy = normalizePem(material);
    await pod.change({}, copy);
    const file = join(pod.root, "ca.crt");
    Deno.writeTextFileSync(file, copy["ca.crt"]);
    const args = ["-p", String(pod.port), "--tls", "--cacert", file, "PING"];
    const { success } = await new Deno.Command("valkey-cli", { args }).output();
    assert.deepEqual([success, authorityWarning(copy) === undefined], [verifies, verifies], name);
  }
});

Deno.test("the server can read its CA's expiry, and logs no warning about the file", async () => {
  await using pod = await Sidecar.start({}, freePort());
  await pod.change({}, await (await authority()).issue());
  assert.match(await pod.control("INFO", "tls"), /^tls_ca_cert_expires_in_seconds:[1-9]/m);
  assert.deepEqual(pod.logs.filter((line) => /X509/.test(line)), []);
});

Deno.test("with client certificates, a CA that isn't in ca.crt is refused, though it shares the server's root", async () => {
  await using pod = await Sidecar.start({}, freePort());
  const root = await authority();
  const [team, sibling] = await Promise.all(
    ["CN=Team", "CN=Sibling"].map((name) => authority({ name, parent: root })),
  );
  const issued = await team.issue();
  const [, teamCa] = issued["tls.crt"].split(/(?=-----BEGIN)/);
  await pod.change({}, {
    ...issued,
    "tls.crt": issued["tls.crt"] + root.root,
    "ca.crt": teamCa,
    "tls-auth-clients": "yes",
  });
  const admits = async (material = {}) => {
    const identity = { cert: material["tls.crt"], key: material["tls.key"] };
    const destination = { host: "127.0.0.1", port: pod.port, certificate: issued["tls.crt"], identity };
    using server = await Connection.open(destination, USERS.control, pod.files[FILES.controlPassword]).catch(
      () => undefined,
    );
    return server !== undefined;
  };
  assert.deepEqual([await admits(await team.issue()), await admits(await sibling.issue()), await admits()], [
    true,
    false,
    false,
  ]);
});
