import * as z from "zod";
import { defineKind } from "../../runtime/mod.ts";

export const Widget = defineKind({
  apiVersion: "test.valet.db/v1",
  kind: "Widget",
  plural: "widgets",
  description: "For the runtime's tests.",
  spec: z.object({ size: z.int().default(1), colour: z.string().optional(), secret: z.string().optional() }),
  status: z.object({ seen: z.int(), note: z.string() }),
});

export const widget = (kit, name, spec = {}, metadata = {}) => kit.create(Widget, name, { spec, metadata });

/** Edits the spec, and waits until the operator has been through it. */
export async function resize(kit, name, size) {
  const { metadata } = await kit.patch(Widget, name, { spec: { size } });
  return await kit.until(Widget, name, ({ status }) => status?.observedGeneration === metadata.generation);
}

export const probe = (operator, path) => operator.respond(new Request(`http://operator${path}`));

/** The sum of a metric's series whose labels match. */
export async function metric(operator, name, labels = /./) {
  const rows = (await (await probe(operator, "/metrics")).text()).split("\n");
  return rows.filter((row) => row.startsWith(`${name}{`) && labels.test(row))
    .reduce((sum, row) => sum + Number(row.split(" ").at(-1)), 0);
}

export const writes = (operator) => metric(operator, "rest_client_requests_total", /method="(?!GET)/);

export const forever = () => new Promise(() => {});
