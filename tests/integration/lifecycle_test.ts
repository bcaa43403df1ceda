import assert from "node:assert/strict";
import { once } from "node:events";
import {
  daemon,
  onCleanup,
  onCreate,
  onDelete,
  onResume,
  onStartup,
  onUpdate,
  TemporaryError,
  timer,
} from "../../runtime/mod.ts";
import { eventually, TestKit } from "../../runtime/testing.ts";
import { forever, resize, Widget, widget, writes } from "./widget.ts";

Deno.test("onUpdate with a field and a filter runs each time that the field turns to the wanted value", async () => {
  let runs = 0;
  class Handler {
    @onUpdate(Widget, { field: "spec.size", when: ({ spec }) => spec.size === 2 })
    turnedOn() {
      runs++;
    }
  }
  await using kit = await TestKit.start(new Handler());
  await widget(kit, "w");
  await kit.condition(Widget, "w", "Ready");
  for (const size of [2, 1, 2, 1, 2]) await resize(kit, "w", size);
  await kit.patch(Widget, "w", { spec: { colour: "red" } });
  await kit.condition(Widget, "w", "Ready");
  assert.equal(runs, 3);
});

Deno.test("an advisory phase that fails is reported, but leaves the object ready and lets it be deleted", async () => {
  class Handler {
    @onCreate(Widget, { advisory: true })
    @onDelete(Widget, { advisory: true })
    optional() {
      throw new TemporaryError("Unlucky", "it failed");
    }
  }
  await using kit = await TestKit.start(new Handler());
  await widget(kit, "w");
  const { status } = await kit.condition(Widget, "w", "Ready");
  assert.partialDeepStrictEqual(status.phases.optional, { state: "Retrying", reason: "Unlucky" });
  assert.deepEqual((await kit.events("w")).map(({ reason }) => reason), ["Unlucky"]);
  await kit.delete(Widget, "w");
  await eventually(async () => !await kit.get(Widget, "w"));
});

Deno.test("a clean-up is retried though the method's other decorator is advisory and allows one attempt", async () => {
  const attempts = [];
  class Handler {
    @onCreate(Widget, { advisory: true, maxAttempts: 1 })
    @onDelete(Widget)
    keep(ctx) {
      if (ctx.cause === "delete" && attempts.push(ctx.attempt) < 3) {
        throw new TemporaryError("Unlucky", "it failed");
      }
      ctx.setStatus({ note: "working" });
      return { note: "done" };
    }
  }
  await using kit = await TestKit.start(new Handler());
  await widget(kit, "w");
  assert.equal((await kit.condition(Widget, "w", "Ready")).status.note, "done");
  await kit.delete(Widget, "w");
  await eventually(async () => !await kit.get(Widget, "w"));
  assert.deepEqual(attempts, [1, 2, 3]);
});

Deno.test("a phase gives up after its last attempt, though the operator restarts, and a new spec starts it again", async () => {
  const attempts = [];
  class Handler {
    @onCreate(Widget, { maxAttempts: 3, backoff: "1h" })
    stubborn(ctx) {
      attempts.push(ctx.attempt);
      throw new TemporaryError("Unlucky", "it failed");
    }
  }
  await using kit = await TestKit.start();
  await kit.install([Widget]);
  await widget(kit, "w");
  // With a backoff of an hour, only a restart brings on the next attempt.
  for (const attempt of [1, 2, 3]) {
    await using _operator = await kit.run({ handlers: [new Handler()] });
    await kit.until(Widget, "w", ({ status }) => status?.phases.stubborn.attempts === attempt);
  }
  assert.equal((await kit.get(Widget, "w")).status.phases.stubborn.state, "Failed");
  await kit.run({ handlers: [new Handler()] });
  await resize(kit, "w", 2);
  assert.deepEqual(attempts, [1, 2, 3, 1]);
});

Deno.test("onResume runs once for each object that exists at a start, and writes nothing after the first time", async () => {
  const resumed = [];
  class Handler {
    @onResume(Widget)
    remember(ctx) {
      resumed.push(`${ctx.cause} ${ctx.object.metadata.name}`);
    }
  }
  await using kit = await TestKit.start();
  {
    await using _first = await kit.run({ handlers: [new Handler()] });
    await widget(kit, "w");
    await resize(kit, "w", 2);
    assert.deepEqual(resumed, []);
  }
  {
    await using _second = await kit.run({ handlers: [new Handler()] });
    await resize(kit, "w", 3);
  }
  const third = await kit.run({ handlers: [new Handler()] });
  await eventually(() => resumed.length === 2);
  await widget(kit, "other");
  await kit.condition(Widget, "other", "Ready");
  // A write is counted when its reply arrives, which can be after the test has seen it.
  await eventually(() => writes(third));
  assert.deepEqual([resumed, await writes(third)], [["resume w", "resume w"], 1]);
});

Deno.test("an idle timer runs only once the spec has been left alone for that long", async () => {
  const times = [];
  class Handler {
    @timer(Widget, { every: "50ms", idle: "1s" })
    tick(ctx) {
      times.push({ size: ctx.object.spec.size, at: performance.now() });
    }
  }
  await using kit = await TestKit.start(new Handler());
  const began = new Map([[1, performance.now()]]);
  await widget(kit, "w");
  await eventually(() => times.length > 1);
  began.set(2, performance.now());
  await resize(kit, "w", 2);
  await eventually(() => times.some(({ size }) => size === 2));
  assert.deepEqual(times.filter(({ size, at }) => at - began.get(size) < 1_000), []);
});

Deno.test("a daemon sets the status, and deletion waits for it to end before onDelete runs", async () => {
  const steps = [];
  const finish = Promise.withResolvers();
  class Handler {
    @daemon(Widget, { gracePeriod: "1m" })
    async work(ctx) {
      ctx.setStatus({ seen: 7 });
      await ctx.patch(ctx.object, { status: { note: "patched" } });
      await once(ctx.signal, "abort");
      steps.push("told to stop");
      await finish.promise;
      steps.push("stopped");
    }

    @onDelete(Widget)
    leave() {
      steps.push("deleted");
    }
  }
  await using kit = await TestKit.start(new Handler());
  await widget(kit, "w");
  await kit.until(Widget, "w", ({ status }) => status?.seen === 7 && status.note === "patched");
  await kit.delete(Widget, "w");
  await eventually(() => steps.length > 0);
  await kit.patch(Widget, "w", { metadata: { labels: { still: "here" } } });
  finish.resolve();
  await eventually(async () => !await kit.get(Widget, "w"));
  assert.deepEqual(steps, ["told to stop", "stopped", "deleted"]);
});

Deno.test("a daemon that never ends holds a deletion only for its grace period", async () => {
  class Handler {
    @daemon(Widget, { gracePeriod: "200ms" })
    stuck() {
      return forever();
    }
  }
  await using kit = await TestKit.start(new Handler());
  await widget(kit, "w");
  await kit.until(Widget, "w", ({ metadata }) => metadata.finalizers);
  await kit.delete(Widget, "w");
  await eventually(async () => !await kit.get(Widget, "w"));
});

Deno.test("hooks run before the first phase and after the last daemon, and one that fails to clean up stops no other", async () => {
  const steps = [];
  const later = async (step) => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    steps.push(step);
  };
  class Hooks {
    @onStartup()
    open() {
      return later("opened");
    }

    @onCleanup()
    close() {
      return later("closed");
    }

    @onCleanup()
    fail() {
      throw new Error("no luck");
    }
  }
  class Handler {
    @daemon(Widget, { gracePeriod: "1m" })
    async work(ctx) {
      steps.push("working");
      await once(ctx.signal, "abort");
      await later("flushed");
    }
  }
  await using kit = await TestKit.start();
  await kit.install([Widget]);
  await widget(kit, "w");
  {
    await using _operator = await kit.run({ handlers: [new Hooks(), new Handler()] });
    await kit.condition(Widget, "w", "Ready");
  }
  assert.deepEqual(steps, ["opened", "working", "flushed", "closed"]);
  assert.match(kit.logs.join(), /a clean-up hook failed +hook=fail +error=no luck/);
  await kit.patch(Widget, "w", { metadata: { finalizers: null } });
});

Deno.test("a start-up hook that fails stops the operator, and names itself", async () => {
  class Hooks {
    @onStartup()
    connect() {
      throw new Error("no database");
    }
  }
  await using kit = await TestKit.start();
  await assert.rejects(kit.run({ handlers: [new Hooks()] }), /the start-up hook connect failed: no database/);
});
