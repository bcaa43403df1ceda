// Measures how long the webhook takes for a new instance when it is called directly, with 20 CEL rules and with none.
import assert from "node:assert/strict";
import { Agent, request } from "node:https";
import { json } from "node:stream/consumers";
import { Spec } from "../../resources/valkey/spec/spec.ts";
import { Pod } from "../../runtime/mod.ts";
import { CHART_NAMESPACE } from "../../tools/chart.ts";
import { fromChart } from "../e2e/operators.ts";
import { Team } from "../e2e/team.ts";
import { denosWith, median, memoryOf, quantile, report, timed } from "./figures.ts";

const [WARM_UP, REQUESTS] = [200, 2_000];

await using _operator = await fromChart();
await using team = await Team.start();
const selection = { namespace: CHART_NAMESPACE, labelSelector: "app.kubernetes.io/component=webhook" };
const host = (await team.kit.client.list(Pod, selection)).items[0].status.podIP;
const agent = new Agent({ keepAlive: true, rejectUnauthorized: false });

function ask(valkeyClassName) {
  const { namespace } = team.kit;
  const spec = Spec.parse({
    valkeyClassName,
    // The mutating webhook has filled these in before the API server asks for validation.
    version: "9.1",
    defaultUser: "Closed",
    instance: { memory: { size: "256Mi" } },
    users: [{ name: "app", role: "ReadWrite", storeCredsToSecret: "app" }],
  });
  const body = JSON.stringify({
    request: {
      uid: "1",
      namespace,
      resource: { group: "valet.db", resource: "valkeys" },
      object: { metadata: { name: "cache", namespace }, spec },
    },
  });
  const options = {
    host,
    port: 9443,
    path: "/validate",
    method: "POST",
    agent,
    headers: { "Content-Length": body.length },
  };
  return new Promise((resolve, reject) =>
    request(options, (reply) => resolve(json(reply))).on("error", reject).end(body)
  );
}

const validations = [1, 2, 3, 4, 5].flatMap((step) => [
  `replicas <= ${step} || instance.memory.size >= 1073741824`,
  `name.matches("^[a-z][-a-z0-9]{${step - 1},40}$")`,
  `users.all(user, size(user.name) < ${step + 10} && user.role != "Monitoring")`,
  `!("hz" in configuration) || configuration["hz"] != "${step}"`,
]).map((rule) => ({ rule }));
const classes = [await team.ownClass({}, "-plain"), await team.ownClass({ validations })];
const times = classes.map(() => []);
for (let round = 0; round < WARM_UP + REQUESTS; round++) {
  for (const [index, name] of classes.entries()) {
    const seconds = await timed(async () => assert.equal((await ask(name)).response.status, undefined));
    if (round >= WARM_UP) times[index].push(seconds * 1000);
  }
}
agent.destroy();
report("Admission with 20 rules, median", median(times[1]), { baseline: median(times[0]), unit: "ms" });
report("Admission with 20 rules, p99", quantile(times[1], 0.99), {
  baseline: quantile(times[0], 0.99),
  unit: "ms",
  most: 10,
});
const webhooks = denosWith("--permission-set=webhook");
for (const [what, field] of [["resident memory", "VmRSS"], ["peak", "VmHWM"]]) {
  report(`The webhook's ${what}`, Math.max(...webhooks.map((pid) => memoryOf(pid, field))), { unit: "MiB" });
}
