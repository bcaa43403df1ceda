import assert from "node:assert/strict";
import Metrics from "../../handlers/valkey/status/metrics.ts";

Deno.test("an instance in trouble has every series that the alerts ask the controller for", () => {
  const time = "2026-03-02T12:00:00Z";
  const samples = new Metrics().samples({
    metadata: { namespace: "shop", name: "cache" },
    spec: {},
    status: {
      conditions: [{ type: "Ready", status: "False", reason: "Starting" }],
      servers: [{ name: "cache-0", warnings: [{ reason: "VolumeNearlyFull" }] }],
      backup: { nextAt: time },
      archive: { holes: [{ to: time }] },
    },
  });
  const asked = Deno.readTextFileSync(new URL("../../chart/monitoring/alerts.yaml", import.meta.url))
    .match(/valet_\w+/g);
  assert.deepEqual([...new Set(asked).difference(new Set(samples.map(({ name }) => name)))], []);
  assert.deepEqual(samples.find(({ name }) => name === "valet_warning").labels, {
    namespace: "shop",
    valkey: "cache",
    pod: "cache-0",
    reason: "VolumeNearlyFull",
  });
});
