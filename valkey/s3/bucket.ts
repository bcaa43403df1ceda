import { Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandOutput,
  ListMultipartUploadsCommand,
  type ListObjectsV2CommandInput,
  type ListObjectsV2CommandOutput,
  paginateListObjectsV2,
  PutObjectCommand,
  type S3Client,
  S3ServiceException,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { keyOf, type Manifest, MANIFEST_FILE, parentOf } from "../../resources/valkey_backup/job_protocol.ts";
import type { Store } from "../../resources/valkey_backup/store.ts";
import { messageOf } from "../../runtime/errors.ts";
import { Backoff } from "./backoff.ts";
import { clientOf, type Secrets } from "./client.ts";
import { bucketInEndpoint, wrongEndpoint } from "./endpoint.ts";
import { Failure, ignoring } from "../transfer/failure.ts";

const SMALLEST_PART = 8 * 2 ** 20;
/** This is half of the parts that S3 allows, in case a snapshot is larger than expected. */
const PARTS = 5_000;
/** A failing store is retried for less than the minute after which a server drops a stalled reader of its snapshot. */
const RETRY_FOR = 45_000;

/** Each error that a Bucket throws is a Failure, whose message says what to fix. */
export class Bucket implements Disposable {
  readonly #client: S3Client;
  readonly #name: string;

  constructor(
    private readonly store: Store,
    authority?: string,
    private readonly retryFor: number = RETRY_FOR,
    secrets: Secrets = (variable) => Deno.env.get(variable),
  ) {
    this.#name = store.bucket;
    this.#client = clientOf(store, authority, retryFor, secrets);
  }

  urlOf(key: string): string {
    return `s3://${this.#name}/${key}`;
  }

  /** The object appears only if the stream ends without an error. */
  async write(key: string, bytes: AsyncIterable<Uint8Array>, expected: number): Promise<void> {
    const params = { Bucket: this.#name, Key: key, Body: Readable.from(bytes, { objectMode: false }) };
    const partSize = Math.max(SMALLEST_PART, Math.ceil(expected / PARTS));
    await this.#call(new Upload({ client: this.#client, params, partSize, queueSize: 2 }).done());
  }

  /** Returns nothing if there is no such object. The stream throws unless it delivers the whole object. */
  async read(key: string): Promise<{ bytes: AsyncIterable<Uint8Array>; size?: number } | undefined> {
    const object = await this.#get(key);
    return object && { bytes: this.#resuming(key, object), size: object.ContentLength };
  }

  async sizeOf(key: string): Promise<number | undefined> {
    const object = await this.#get(key);
    (object?.Body as Readable | undefined)?.destroy();
    return object?.ContentLength;
  }

  async remove(key: string): Promise<void> {
    await this.#call(this.#client.send(new DeleteObjectCommand({ Bucket: this.#name, Key: key })));
  }

  async createUpload(key: string): Promise<string | undefined> {
    const command = new CreateMultipartUploadCommand({ Bucket: this.#name, Key: key });
    return (await this.#call(this.#client.send(command))).UploadId;
  }

  async abortUpload(key: string, upload: string | undefined): Promise<void> {
    const command = new AbortMultipartUploadCommand({ Bucket: this.#name, Key: key, UploadId: upload });
    await this.#call(this.#client.send(command));
  }

  /** Frees the parts of unfinished uploads, which no listing of objects shows. By default, only the key's own. */
  async abortUploads(
    prefix: string,
    isOver: (key: string) => boolean = (key) => key === prefix,
  ): Promise<void> {
    const command = new ListMultipartUploadsCommand({ Bucket: this.#name, Prefix: prefix });
    const { Uploads = [] } = await this.#call(this.#client.send(command));
    for (const { Key = "", UploadId } of Uploads) if (isOver(Key)) await this.abortUpload(Key, UploadId);
  }

  async foldersIn(folder: string): Promise<string[]> {
    const pages = await Array.fromAsync(this.#pages(folder, { Delimiter: "/" }));
    return pages.flatMap(({ CommonPrefixes = [] }) => CommonPrefixes.map(({ Prefix }) => keyOf(Prefix)));
  }

  /** Yields the keys of a folder in order, from the first whose name sorts after `after`. */
  async *keysIn(folder: string, after?: string): AsyncGenerator<string> {
    for await (
      const { Contents = [] } of this.#pages(folder, { StartAfter: after && keyOf(folder, after) })
    ) {
      yield* Contents.map(({ Key = "" }) => Key);
    }
  }

  /** Lists the subfolders that are named like a backup, newest first. */
  async backupsIn(folder: string): Promise<string[]> {
    return (await this.foldersIn(folder)).filter((each) => /(^|\/)\d{8}T[\d.]+Z$/.test(each)).sort()
      .reverse();
  }

  /** Throws unless a restore could search this folder. Returns its backups, or nothing if the identity may not list. */
  async requireSearchable(folder: string): Promise<string[] | undefined> {
    const listed = await this.backupsIn(folder).catch(ignoring("CredentialsRefused"));
    // An endpoint may end in the bucket's name only if a listed backup shows that the store really uses that path.
    if (!listed?.length && bucketInEndpoint(this.store)) {
      throw wrongEndpoint(this.store, "ends in the bucket's name");
    }
    return listed;
  }

  /** Throws unless a restore that searches the parent folder would find this one. */
  async requireListed(folder: string): Promise<void> {
    if ((await this.requireSearchable(parentOf(folder)))?.includes(folder) === false) {
      throw wrongEndpoint(this.store, `took ${this.urlOf(folder)}, but doesn't list it`);
    }
  }

  async manifestIn(folder: string): Promise<Manifest | undefined> {
    const key = keyOf(folder, MANIFEST_FILE);
    const text = await this.readText(key);
    if (text === undefined) return;
    try {
      const manifest: Manifest = JSON.parse(text);
      if (manifest.format === 1 && manifest.instance.uid && manifest.files.length > 0) return manifest;
    } catch {
      // A manifest that can't be parsed is reported below, like an incomplete one.
    }
    const message = `${this.urlOf(key)} is not a manifest that this release can read; use another backup`;
    throw new Failure("BackupDamaged", message, true);
  }

  writeManifest(folder: string, manifest: Manifest): Promise<void> {
    return this.writeJson(keyOf(folder, MANIFEST_FILE), manifest);
  }

  async readText(key: string): Promise<string | undefined> {
    const object = await this.read(key);
    return object && await this.#call(new Response(ReadableStream.from(object.bytes)).text());
  }

  async writeJson(key: string, value: object): Promise<void> {
    const object = { Bucket: this.#name, Key: key, Body: jsonText(value), ContentType: "application/json" };
    await this.#call(this.#client.send(new PutObjectCommand(object)));
  }

  [Symbol.dispose](): void {
    this.#client.destroy();
  }

  async *#pages(
    folder: string,
    query: Partial<ListObjectsV2CommandInput>,
  ): AsyncGenerator<ListObjectsV2CommandOutput> {
    const pages = paginateListObjectsV2({ client: this.#client }, {
      Bucket: this.#name,
      Prefix: folder && `${folder}/`,
      ...query,
    });
    for (;;) {
      const page = await this.#call(pages.next().catch(ignoringNoSuchKey));
      if (page?.done) return;
      // With no bucket name in the answer, the store took the request for an object's, or it isn't an S3 store.
      if (!page?.value.Name) {
        throw wrongEndpoint(this.store, `doesn't answer with a listing of bucket ${this.#name}`);
      }
      yield page.value;
    }
  }

  #get(key: string, from?: number): Promise<GetObjectCommandOutput | undefined> {
    const query = { Bucket: this.#name, Key: key, Range: from ? `bytes=${from}-` : undefined };
    return this.#call(this.#client.send(new GetObjectCommand(query)).catch(ignoringNoSuchKey));
  }

  /** Asks for the rest of the object whenever the connection breaks. */
  async *#resuming(key: string, first: GetObjectCommandOutput): AsyncGenerator<Uint8Array> {
    const backoff = new Backoff();
    for (let [body, received] = [first.Body, 0];;) {
      try {
        for await (const chunk of body as Readable) {
          received += chunk.length;
          backoff.reset();
          yield chunk;
        }
        if (received >= (first.ContentLength ?? 0)) return;
        throw new Error("the store closed the connection");
      } catch (error) {
        if (received === first.ContentLength) return;
        if (!await backoff.allowsRetry(this.retryFor)) {
          throw new Error(
            `the store keeps breaking off ${this.urlOf(key)} after ${received} bytes (${messageOf(error)})`,
          );
        }
      }
      const rest = await this.#get(key, received);
      if (!rest || rest.ETag !== first.ETag) throw new Error("it was replaced or removed meanwhile");
      if (received > 0 && !rest.ContentRange) throw new Error("the store can't send the rest alone");
      body = rest.Body;
    }
  }

  #call<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: Error) =>
      Promise.reject(error instanceof Failure ? error : failureOf(error, this.store))
    );
  }
}

export function jsonText(value: object): string {
  return JSON.stringify(value, null, 2);
}

function ignoringNoSuchKey(error: Error): undefined {
  if (error.name !== "NoSuchKey") throw error;
}

function failureOf(error: Error, { bucket, endpoint = "AWS", credentialsSecret }: Store): Failure {
  const identity = credentialsSecret
    ? `the keys in Secret ${credentialsSecret}`
    : "the service account's identity";
  if (error.name === "CredentialsProviderError") {
    return new Failure(
      "CredentialsMissing",
      "there are no credentials for the store; give credentialsSecret, or a serviceAccountName that it trusts",
      true,
    );
  }
  if (error.name === "NoSuchBucket") {
    const message = `${endpoint} has no bucket ${bucket}; create it, or mend its name`;
    return new Failure("BucketMissing", message, true);
  }
  const cause = messageOf(error).split("\n")[0]!.slice(0, 300) || Reflect.get(error, "code");
  if (!(error instanceof S3ServiceException)) {
    const message = `can't work with ${endpoint} (${cause}); check endpoint and caRef`;
    return new Failure("StoreUnreachable", message);
  }
  const status = error.$metadata.httpStatusCode ?? 0;
  return status === 401 || status === 403 || /Token|AccessKey|Signature/.test(error.name)
    ? new Failure(
      "CredentialsRefused",
      `${endpoint} refused ${identity} (${error.name}: ${cause}); mend them, or their rights to bucket ${bucket}`,
      true,
    )
    : new Failure("StoreFailed", `${endpoint} answered ${status} ${error.name}: ${cause}`);
}
