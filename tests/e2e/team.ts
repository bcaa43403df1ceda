import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { USERS } from "../../resources/valkey/security/acl.ts";
import { VALKEY_PORT } from "../../resources/valkey/agent_protocol.ts";
import { Valkey } from "../../resources/valkey/kind.ts";
import { filesOf } from "../../resources/valkey/manifests/files.ts";
import { ValkeyClass } from "../../resources/valkey_class/kind.ts";
import { Namespace, Pod, Secret, Service } from "../../runtime/mod.ts";
import { eventually, TestKit } from "../../runtime/testing.ts";
import { VALKEY_IMAGE } from "../../tools/cluster/layout.ts";
import { LIMITED_CLASS } from "../../tools/cluster/volumes.ts";
import { kubectl } from "../access.ts";
import { assertSeeded, client, infoField, QUICK, seed } from "../valkey.ts";
import { Workload } from "../workload/mod.ts";
import { signal } from "./faults.ts";

export const VOLUME = { persistentVolumeClaim: { size: "1Gi" } };
/** A volume that can fill up. */
export const SMALL_VOLUME = { persistentVolumeClaim: { size: "64Mi", storageClassName: LIMITED_CLASS } };
/** Scenarios about clients with no password use this. It leaves `defaultUser` to the class. */
export const ANONYMOUS = { defaultUser: undefined, users: undefined };
/** A client with these options sends no command by itself. */
export const NO_LOGIN = { username: undefined, password: undefined, protocol: 2, enableReadyCheck: false };

/** A team's namespace, which enforces the restricted Pod Security level. */
export class Team {
  static async start() {
    const team = new Team();
    team.kit = await TestKit.start();
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await team.kit.patch(Namespace, team.kit.namespace, { metadata: { labels } });
    return team;
  }

  cleanup = new AsyncDisposableStack();

  kubectl(...args) {
    return kubectl("-n", this.kit.namespace, ...args);
  }

  /** kubectl's own wait can hang on a new pod that has the old one's name, so this waits until none is terminating. */
  async deletePods(...args) {
    const deleted = (await this.kubectl("delete", "pods", ...args, "--wait=false", "-o=name")).split("\n");
    await eventually(async () => {
      const { items } = await this.kit.client.list(Pod, { namespace: this.kit.namespace });
      return !items.some(({ metadata }) =>
        metadata.deletionTimestamp && deleted.includes(`pod/${metadata.name}`)
      );
    }, "4m");
  }

  /** As in the README, anonymous access is closed, and clients log in as the ReadWrite user `app`. */
  async apply({ name = "cache", instance, ...spec } = {}) {
    const small = { cpu: { cores: 1, coreFraction: 5 }, memory: { size: "128Mi" } };
    const users = [{ name: "app", role: "ReadWrite", storeCredsToSecret: `${name}-app` }];
    await this.kit.create(Valkey, name, {
      spec: { instance: { ...small, ...instance }, defaultUser: "Closed", users, ...spec },
    });
    return this.instance(name);
  }

  instance(name) {
    return new Instance(this, name);
  }

  /** Creates a class for this team alone, and returns its name. */
  async ownClass(spec = {}, suffix = "") {
    const name = this.kit.namespace + suffix;
    await this.kit.create(ValkeyClass, name, {
      spec: { versions: [{ name: "9.1", image: VALKEY_IMAGE }], ...spec },
    });
    this.cleanup.defer(() => this.kit.delete(ValkeyClass, name));
    return name;
  }

  editClass(spec) {
    return this.kit.patch(ValkeyClass, this.kit.namespace, { spec });
  }

  /** Creates a Secret, or changes the given keys of one. */
  async putSecret(name, stringData) {
    await (await this.kit.get(Secret, name)
      ? this.kit.patch(Secret, name, { stringData })
      : this.kit.create(Secret, name, { stringData }));
  }

  /** Returns the user name and the password that Valet has stored. */
  async login(name) {
    const { username, password } = await this.secret(name);
    return { username, password };
  }

  async secret(name) {
    return filesOf(await this.kit.until(Secret, name));
  }

  async ready(spec) {
    const instance = await this.apply(spec);
    await instance.ready();
    await instance.routed();
    return instance;
  }

  /** Starts an instance with a volume, waits until it is Ready, and writes the test data. */
  async seeded(spec = {}) {
    const instance = await this.ready({ ...spec, instance: { ...VOLUME, ...spec.instance } });
    await instance.use(seed);
    return instance;
  }

  /** Starts three servers with no volume, and writes the test data. */
  async diskless(spec = {}) {
    const instance = await this.ready({ replicas: 3, ...spec });
    await instance.use(seed);
    return instance;
  }

  async describe() {
    const pods = (await this.kubectl("get", "pods", "-o=name")).split("\n").filter(Boolean);
    const logs = pods.map((pod) =>
      this.kubectl("logs", pod, "--all-containers", "--prefix", "--tail=15").catch(String)
    );
    return [await this.kubectl("get", "valkeys,pods,events", "-o=wide"), ...await Promise.all(logs)].join(
      "\n",
    );
  }

  async [Symbol.asyncDispose]() {
    await this.cleanup.disposeAsync();
    await this.kit[Symbol.asyncDispose]();
  }
}

class Instance {
  constructor(team, name) {
    Object.assign(this, { team, kit: team.kit, name });
  }

  get() {
    return this.kit.get(Valkey, this.name);
  }

  pod() {
    return this.kit.get(Pod, `${this.name}-0`);
  }

  edit(spec) {
    return this.kit.patch(Valkey, this.name, { spec });
  }

  requestRestart() {
    return this.annotate("restarted-at", new Date().toISOString());
  }

  /** Waits for the condition, and returns its message. */
  async condition(type, reason, within = "90s") {
    const { status } = await this.kit.condition(Valkey, this.name, type, reason, within);
    return status.conditions.find((each) => each.type === type).message;
  }

  ready() {
    return this.condition("Ready");
  }

  /** Waits until the server has restarted since the action, and the instance is Ready or has the given reason. */
  async restartedBy(action, reason = undefined) {
    const runId = ({ status }) => status?.servers?.[0]?.runId;
    const before = runId(await this.get());
    await action();
    await this.kit.until(Valkey, this.name, (valkey) => ![undefined, before].includes(runId(valkey)), "90s");
    await this.condition("Ready", reason);
    await this.routed();
  }

  /** Ready goes by the endpoints, and kube-proxy takes up to a second to follow them. */
  async routed() {
    const { clusterIP } = (await this.kit.get(Service, this.name)).spec;
    await eventually(async () => {
      const socket = connect({ host: clusterIP, port: VALKEY_PORT, timeout: 500 });
      socket.on("timeout", () => socket.destroy(new Error("no answer")));
      return await once(socket, "connect").finally(() => socket.destroy());
    });
  }

  async reasons() {
    return (await this.kit.events(this.name)).filter((event) => event.involvedObject.kind === "Valkey").map((
      { reason },
    ) => reason);
  }

  /** Returns the stored login of the user `app`, if the instance has that user. */
  async login() {
    const { username, password } = filesOf(await this.kit.get(Secret, `${this.name}-app`));
    return { username, password };
  }

  /** Returns the Service's address, and the login to use. */
  async destination(service = this.name) {
    return { host: (await this.kit.get(Service, service)).spec.clusterIP, ...await this.login() };
  }

  async connect(options = {}) {
    return client({ ...await this.destination(), ...options });
  }

  async use(work, options = {}) {
    using redis = await this.connect(options);
    return await work(redis);
  }

  runId(options = {}) {
    return this.use((redis) => infoField(redis, "run_id"), options);
  }

  /** Whether a new client can log in. */
  admits(username, password) {
    return this.use((redis) => redis.call("AUTH", username, password), NO_LOGIN).then(
      () => true,
      (error) => (assert.match(error.message, /WRONGPASS/), false),
    );
  }

  /** Returns a client that never reconnects, so that a dropped connection shows. */
  async attach(options = {}) {
    const redis = this.team.cleanup.use(await this.connect({ retryStrategy: null, ...options }));
    await redis.ping();
    return redis;
  }

  /** kube-proxy takes up to a second to follow a new pod or Service. */
  async assertSeeded(options = {}, parts = {}) {
    await eventually(() => this.use((redis) => redis.ping(), options));
    await this.use((redis) => assertSeeded(redis, parts), options);
  }

  /** Runs one command as the controller's user. */
  async control(...command) {
    const password = atob(
      (await this.kit.get(Secret, `${this.name}-valet-passwords`)).data["control-password"],
    );
    return await this.use((redis) => redis.call(...command), {
      username: USERS.control,
      password,
      protocol: 2,
    });
  }

  async value(directive) {
    return (await this.control("CONFIG", "GET", directive))[1];
  }

  kill(container, pod = `${this.name}-0`) {
    return signal(this.kit, pod, "SIGKILL", container);
  }

  annotate(name, value) {
    return this.kit.patch(Valkey, this.name, { metadata: { annotations: { [`valet.db/${name}`]: value } } });
  }

  /**
   * Runs the workload through the Service. `assertIntact` stops it, and reads back the seed and every acknowledged
   * write. `assertUnnoticed`, for planned changes, also fails if any of its connections got an error reply.
   */
  async startWorkload({ wait, ...options } = {}) {
    const destination = await this.destination();
    const connect = (own) => client({ ...destination, ...QUICK, ...options, ...own });
    const workload = this.team.cleanup.use(new Workload(connect, { wait }));
    await workload.allResumed();
    const assertIntact = async () => {
      await workload.assertKept();
      await this.assertSeeded(options);
    };
    const assertUnnoticed = async () => {
      await assertIntact();
      assert.deepEqual(workload.errorReplies, []);
    };
    return Object.assign(workload, { assertIntact, assertUnnoticed });
  }

  /** Returns the primary's name and then the replicas', once the instance is healthy. */
  async roles() {
    const { status } = await this.kit.condition(Valkey, this.name, "Ready", undefined, "2m");
    return [
      status.primary,
      ...status.servers.map(({ name }) => name).filter((name) => name !== status.primary),
    ];
  }

  /** Waits until another server is the primary, and returns its name. */
  async movedFrom(old) {
    return (await this.kit.until(
      Valkey,
      this.name,
      ({ status }) => ![undefined, old].includes(status.primary),
      "90s",
    )).status.primary;
  }

  async switchTo(pod) {
    await this.annotate("switchover-to", `${pod}@${Date.now()}`);
    await this.kit.until(Valkey, this.name, ({ status }) => status.primary === pod, "1m");
  }

  /** Connects to one pod as the controller's user. */
  async at(pod, options = {}) {
    const password = (await this.team.secret(`${this.name}-valet-passwords`))["control-password"];
    const host = (await this.kit.until(Pod, pod, ({ status }) => status.podIP)).status.podIP;
    return this.team.cleanup.use(
      client({ host, username: USERS.control, password, protocol: 2, enableReadyCheck: false, ...options }),
    );
  }

  readyWithout(node, within = "4m") {
    return eventually(async () => {
      const { conditions, servers } = (await this.get()).status;
      return conditions.some(({ type, status }) => type === "Ready" && status === "True") &&
        servers.every((each) => each.node !== node);
    }, within);
  }

  /** Waits until the server has a problem with this reason, and returns its message. */
  async problemOf(pod, reason, within = "2m") {
    const problem = ({ status }) => status.servers.find(({ name }) => name === pod)?.unavailable;
    return problem(
      await this.kit.until(Valkey, this.name, (each) => problem(each)?.reason === reason, within),
    )
      .message;
  }

  async nodeOf(pod) {
    return (await this.kit.get(Pod, pod)).spec.nodeName;
  }
}
