import assert from "node:assert/strict";
import { fromChart, fromKubeconfig } from "./operators.ts";
import admission, { webhook } from "./scenarios/admission.ts";
import backups, { anywhere as schedules } from "./scenarios/backups.ts";
import chart, { freshChart } from "./scenarios/chart.ts";
import classes, { rollout } from "./scenarios/classes.ts";
import configuration from "./scenarios/configuration.ts";
import controller from "./scenarios/controller.ts";
import failover, { anywhere as crashes, disruptive } from "./scenarios/failover.ts";
import imports from "./scenarios/imports.ts";
import lifecycle from "./scenarios/lifecycle.ts";
import monitoring from "./scenarios/monitoring.ts";
import names from "./scenarios/names.ts";
import plugin from "./scenarios/plugin.ts";
import pressure from "./scenarios/pressure.ts";
import replicas, { anywhere as switchovers, draining } from "./scenarios/replicas.ts";
import restarts from "./scenarios/restarts.ts";
import restores from "./scenarios/restores.ts";
import shards from "./scenarios/shards.ts";
import size, { crowding } from "./scenarios/size.ts";
import storage from "./scenarios/storage.ts";
import tls from "./scenarios/tls.ts";
import users from "./scenarios/users.ts";
import { Team } from "./team.ts";

const [filter = ""] = Deno.args;
const AT_ONCE = 4;
const SIDE_BY_SIDE = { sanitizeOps: false, sanitizeResources: false, sanitizeExit: false };

async function playAll(t, operator, waiting, atOnce) {
  await Promise.all(Array.from({ length: atOnce }, async () => {
    while (waiting.length > 0) {
      const [name, scenario] = waiting.shift();
      await t.step({ name, fn: () => play(scenario, operator), ...SIDE_BY_SIDE });
    }
  }));
}

async function play(scenario, operator) {
  await using team = await Team.start();
  try {
    await scenario(team, operator);
  } catch (error) {
    const logs = (await operator.logs()).split("\n").filter((line) => line.includes(team.kit.namespace));
    console.log(`${error.stack}\n${await team.describe()}\n${logs.join("\n")}`);
    throw new Error(`${gistOf(error)}\n${await team.kubectl("get", "valkeys,pods")}`);
  }
}

/** Short, so that the end of a long log names the cause of every failure. */
function gistOf({ message, stack, suppressed }) {
  if (suppressed) return gistOf(suppressed);
  const frames = stack.split("\n").filter((line) => /^ +at .*tests\/e2e\/(?!valet_test)/.test(line));
  return [message.slice(0, 600), ...frames].join("\n");
}

const EITHER_WAY = {
  ...pressure,
  ...schedules,
  ...lifecycle,
  ...restarts,
  ...configuration,
  ...storage,
  ...users,
  ...switchovers,
  ...crashes,
  ...names,
  ...classes,
};

// Those that run alone stop a component, count the controller's writes, or need all of its turns.
const suites = [
  { name: "deno task run", start: fromKubeconfig, together: EITHER_WAY, alone: controller },
  {
    name: "the chart",
    start: fromChart,
    together: {
      ...failover,
      ...replicas,
      ...backups,
      ...restores,
      ...imports,
      ...plugin,
      ...monitoring,
      ...admission,
      ...size,
      ...tls,
      ...EITHER_WAY,
    },
    alone: {
      ...freshChart,
      ...crowding,
      ...draining,
      ...disruptive,
      ...shards,
      ...rollout,
      ...controller,
      ...webhook,
      ...chart,
    },
  },
].map(({ name, start, together, alone }) => {
  const chosen = (scenarios) =>
    Object.entries(scenarios).filter(([title]) => new RegExp(filter).test(`${name}: ${title}`));
  return { name, start, together: chosen(together), alone: chosen(alone) };
}).filter(({ together, alone }) => together.length + alone.length > 0);
assert.ok(suites.length > 0, `no scenario's name matches "${filter}"`);

for (const { name, start, together, alone } of suites) {
  Deno.test(name, async (t) => {
    await using operator = await start();
    await playAll(t, operator, together, AT_ONCE);
    assert.doesNotMatch(await operator.logs(), /a handler threw|went unhandled/);
    await playAll(t, operator, alone, 1);
  });
}
