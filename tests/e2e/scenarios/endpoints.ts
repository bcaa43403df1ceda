import { eventually } from "../../../runtime/testing.ts";
import { refuseUpdates } from "../admission_policy.ts";
import { scenario } from "../scenario.ts";

scenario("the Service follows a new primary soon, though Kubernetes has backed off from its EndpointSlices", {
  pods: 2,
  seconds: 30,
  long: true,
}, async (team) => {
  const cache = await team.diskless({ replicas: 2 });
  const [, replica] = await cache.roles();
  {
    await using _refusal = await refuseUpdates(team, "discovery.k8s.io", "endpointslices");
    const probe = ["endpointslices", "--all", "--dry-run=server", "probed=yes"];
    await eventually(() => team.kubectl("annotate", ...probe).then(() => false, () => true));
    await cache.switchTo(replica);
    await cache.condition("Available", "NoEndpoint");
    // Each failure doubles the wait, but Kubernetes also keeps the first retry that it has planned, so that must pass.
    for (let count = 0; count < 6; count++) {
      await team.kubectl("annotate", "--overwrite", "service/cache", `failures=${count}`);
    }
    await eventually(async () => await failuresOf(team) >= 9, "1m");
  }
  await cache.condition("Available", "TakingWrites", "20s");
  await cache.routed();
  await cache.assertSeeded();
});

async function failuresOf(team) {
  const selector = "--field-selector=involvedObject.name=cache,reason=FailedToUpdateEndpointSlices";
  const { items } = JSON.parse(await team.kubectl("get", "events", selector, "-o=json"));
  return items.reduce((sum, { count }) => sum + count, 0);
}
