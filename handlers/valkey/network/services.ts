import { Valkey } from "../../../resources/valkey/kind.ts";
import { withCopiedLabels } from "../../../resources/valkey/manifests/copied_labels.ts";
import {
  headlessService,
  primaryService,
  replicasService,
} from "../../../resources/valkey/manifests/services.ts";
import type { Spec } from "../../../resources/valkey/spec/spec.ts";
import { type Context, PermanentError, phase, Pod, reconcile, Service, timer } from "../../../runtime/mod.ts";
import type { Condition } from "../../../runtime/status.ts";
import { own } from "../instance/children.ts";
import { AnyInstance, Instance } from "../instance/instance.ts";
import type Observation from "../status/observation.ts";

const RESYNCED_AT = "valet.db/resynced-at";

export default class Services {
  @reconcile(Valkey, {
    with: Instance,
    owns: [Service],
    watches: [Pod],
    after: [phase<Observation>("observe")],
  })
  async services(ctx: Context<Valkey>, instance: Instance): Promise<void> {
    const { names, plan, topology } = instance;
    await ctx.apply(withCopiedLabels(headlessService(names), plan));
    // The failover loop moves this Service too, so the pod is chosen again after a conflict.
    const { spec } = await ctx.apply(() =>
      withCopiedLabels(primaryService(names, exposureOf(ctx, instance), topology.routedPod), plan)
    );
    await ctx.apply(withCopiedLabels(replicasService(names), plan));
    const wanted = plan.spec.service.loadBalancerClass;
    if (spec?.type !== "LoadBalancer" || !wanted || wanted === spec.loadBalancerClass) return;
    const message =
      `spec.service.loadBalancerClass: the load balancer has ${
        spec.loadBalancerClass ?? "no class"
      }, which Kubernetes can't change; ` +
      "revert this, or delete the Service, which Valet then recreates with a new address";
    throw new PermanentError("LoadBalancerClassFixed", message);
  }

  /**
   * After failures, as while the API server restarts, Kubernetes waits up to 1,000 seconds before it tries again to
   * update a Service's EndpointSlices. Any change to the Service makes it try at once.
   */
  @timer(Valkey, {
    with: AnyInstance,
    every: "5s",
    advisory: true,
    when: (valkey) => noEndpointCondition(valkey) !== undefined,
  })
  async resyncEndpoints(ctx: Context<Valkey>, { names }: AnyInstance): Promise<void> {
    // The endpoints lag for a moment at each switchover.
    if (Date.now() - Date.parse(noEndpointCondition(ctx.object)?.lastTransitionTime ?? "") < 3_000) return;
    const metadata = { annotations: { [RESYNCED_AT]: new Date().toISOString() } };
    for (const name of [names.instance, names.replicas, names.headless]) {
      const service = own(ctx, ctx.child(Service, name));
      if (service) await ctx.patch(service, { metadata });
    }
  }
}

function noEndpointCondition({ status }: Valkey): Condition | undefined {
  return status?.conditions?.find(({ type, reason }) => type === "Available" && reason === "NoEndpoint");
}

/** The Service is exposed outside the cluster only once its server asks for a password, and has its certificate. */
function exposureOf(ctx: Context<Valkey>, { names, plan, topology }: Instance): Spec["service"] {
  const { service, tls } = plan.spec;
  const { status } = ctx.object;
  const pod = topology.routedPod ?? names.pod(0);
  const server = status?.servers?.find(({ name }) => name === pod);
  const { type = "ClusterIP", loadBalancerClass } = ctx.child(Service, names.instance)?.spec ?? {};
  const mayBeOpen = ctx.child(Pod, pod) && (server?.anonymous !== false || (tls && !status?.tls));
  if (type === "ClusterIP" && mayBeOpen) return { type, annotations: service.annotations };
  // A load balancer's class is fixed at its creation, and on EKS a webhook may have chosen it.
  return type === "LoadBalancer" && service.type === type ? { ...service, loadBalancerClass } : service;
}
