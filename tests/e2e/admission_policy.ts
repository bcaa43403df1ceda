import { conventionalKind } from "../../runtime/kind.ts";

const [Policy, Binding] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"].map((kind) => ({
  ...conventionalKind("admissionregistration.k8s.io/v1", kind, false),
  plural: `${kind.toLowerCase().replace(/y$/, "ie")}s`,
}));

export const refuseUpdates = ({ kit }, group, resource) => refuse(kit, "UPDATE", group, resource);

/** Makes the API server refuse an operation on a resource in the kit's namespace, until the result is disposed of. */
export async function refuse(kit, operation, group, resource) {
  const { namespace } = kit;
  const rule = { apiGroups: [group], apiVersions: ["v1"], operations: [operation], resources: [resource] };
  await kit.create(Policy, namespace, {
    spec: {
      matchConstraints: { resourceRules: [rule] },
      validations: [{ expression: `request.namespace != '${namespace}'`, reason: "Invalid" }],
    },
  });
  await kit.create(Binding, namespace, { spec: { policyName: namespace, validationActions: ["Deny"] } });
  return {
    [Symbol.asyncDispose]: () => Promise.all([Binding, Policy].map((kind) => kit.delete(kind, namespace))),
  };
}
