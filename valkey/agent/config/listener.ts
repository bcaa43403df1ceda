import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { join } from "node:path";
import type { Directives, ServerReport } from "../../../resources/valkey/agent_protocol.ts";
import { digest } from "../../../runtime/digest.ts";
import { type Connection, reasonOf, refusalOf } from "../../client/connection.ts";
import { isPresent, readIfPresent, writeAtomically } from "../../storage/disk.ts";
import type { Mounted } from "../mounted.ts";
import type { PodState } from "../pod.ts";
import { managed } from "./managed.ts";

const CERTIFICATES = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;
/** This DER suffix makes OpenSSL trust a certificate for servers and clients even if it isn't a root. */
const TRUSTED = Buffer.from("3016301406082b0601050507030106082b06010505070302", "hex");
const TLS_OFF = { "tls-port": "0", "tls-replication": "no", "tls-cluster": "no" };

type Report = Pick<ServerReport, "certificate" | "tlsRefusal">;

/**
 * Sets the server's port and certificate, without closing any connection. Each key pair has its own file, so a
 * server that refuses a new pair can go on serving the old one, and can boot with it.
 */
export class Listener {
  #refused?: { digest: string; keptFile?: string };
  #last?: { server: Connection; mounted: Mounted; report: Report };

  constructor(private readonly state: PodState) {}

  fileForBoot(): string | undefined {
    return this.#refused?.digest === digest(this.state.mounted.tls)
      ? this.#refused.keptFile
      : this.#pemFile();
  }

  async apply(server: Connection, port: number, writeBootFiles: () => void): Promise<Report> {
    const { pod, mounted } = this.state;
    if (this.#last?.server === server && this.#last.mounted === mounted) return this.#last.report;
    // A server that was built without TLS doesn't know these directives, and would refuse them.
    const closing: Directives = !mounted.tls && await server.get("tls-port") ? TLS_OFF : {};
    const wanted = managed("live:listener", this.state, { port, pemFile: this.#pemFile() });
    const refusal = await refusalOf(server.set({ ...closing, ...wanted }));
    const tlsRefusal = refusal && reasonOf(refusal);
    const served = Number(await server.get("tls-port")) ? await server.get("tls-cert-file") : undefined;
    this.#refused = tlsRefusal ? { digest: digest(mounted.tls), keptFile: served } : undefined;
    writeBootFiles();
    for (const { name } of Deno.readDirSync(pod.paths.run)) {
      const path = join(pod.paths.run, name);
      if (name.includes(".pem") && !(served && path.startsWith(served))) Deno.removeSync(path);
    }
    // The file also holds the private key, which must stay out of the report.
    const report = { certificate: served && readIfPresent(served)?.match(CERTIFICATES)?.[0], tlsRefusal };
    this.#last = { server, mounted, report };
    return report;
  }

  #pemFile(): string | undefined {
    const { pod, mounted: { tls } } = this.state;
    if (!tls) return;
    const file = join(pod.paths.run, `${digest(tls)}.pem`);
    if (isPresent(file)) return file;
    writeAtomically(`${file}.ca`, trustAnchorsOf(tls));
    writeAtomically(file, tls.pair);
    return file;
  }
}

/**
 * A replica verifies its primary against the CAs and the end of its own chain, because a public issuer's Secret
 * has no root. Expired certificates are left out, since one would make the server refuse the whole file.
 */
function trustAnchorsOf({ pair, authority = "", authClients }: NonNullable<Mounted["tls"]>): string {
  // Clients are verified against the same file, and must get in only by `ca.crt`, which then always exists.
  const endOfChain = authClients ? [] : pair.match(CERTIFICATES)?.slice(-1) ?? [];
  const blocks = [...authority.match(CERTIFICATES) ?? [], ...endOfChain];
  const all = blocks.map((pem) => new X509Certificate(pem));
  const current = all.filter((each) => each.validFromDate <= new Date() && new Date() < each.validToDate);
  const anchors = current.length > 0 ? current : all;
  const trusted = anchors.map(({ raw }) => {
    const lines = Buffer.concat([raw, TRUSTED]).toString("base64").match(/.{1,64}/g);
    return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines?.join("\n")}\n-----END TRUSTED CERTIFICATE-----\n`;
  });
  // OpenSSL keeps the first copy of each. Valkey reads only plain ones for INFO, and logs a warning if it finds none.
  return [...trusted, ...anchors.map((each) => each.toString())].join("");
}
