import assert from "node:assert/strict";
import { validateSpec } from "../../resources/valkey/spec/validate.ts";
import { Spec } from "../../resources/valkey/spec/spec.ts";
import { defaultClass } from "../../resources/valkey_class/default.ts";
import { classErrors } from "../../resources/valkey_class/validate.ts";
import { withDefaults } from "../../resources/valkey_class/defaults.ts";
import { VARIABLES } from "../../resources/valkey_class/rule_variables.ts";

const spec = Spec.parse({
  instance: { cpu: { cores: 2 }, memory: { size: "1Gi" } },
  configuration: { Timeout: 300 },
  users: [{ name: "app", role: "ReadOnly", hashedPassword: "a".repeat(64) }],
  passwordOverlap: "1m30s",
});
const under = (classSpec, given = spec) =>
  validateSpec({ name: "prod-cache", spec: given, valkeyClass: { spec: classSpec } }).errors;

const RULES = {
  "instance.memory.size / instance.cpu.cores >= 268435456": true,
  "!name.startsWith('prod-') || (replicas >= 3 && defaultUser == 'Closed')": false,
  "7 / 2 == 3 && version == '9.1' && persistence == 'None' && service.type == 'ClusterIP'": true,
  "has(instance.persistentVolumeClaim)": false,
  "!has(instance.persistentVolumeClaim) || instance.persistentVolumeClaim.size > 1": true,
  "configuration['timeout'] == '300' && configuration['hz'] == '20'": true,
  "configuration.all(key, key.matches('^[a-z]+$'))": true,
  "(name + '').matches('(?i)^PROD') && !name.matches('matches') && name .matches(r'\\w+$')": true,
  "'team' in podTemplate.metadata.labels": false,
  "size(service.loadBalancerSourceRanges) == 0 && size(service.annotations) == 0": true,
  "service.loadBalancerClass == '' && service.externalTrafficPolicy == 'Cluster'": true,
  "configuration['absent'] == '1'": false,
  "users.all(user, user.role == 'ReadOnly' && has(user.hashedPassword) && !has(user.keys))": true,
  "passwordOverlap == 90": true,
  "shards * replicas == 1": true,
  "has(tls.mode)": false,
  "!has(tls.certManager) || !has(tls.certManager.clusterIssuerName)": true,
};

for (const [rule, holds] of Object.entries(RULES)) {
  Deno.test(`${rule} ${holds ? "holds" : "doesn't hold"}`, () => {
    const errors = under({ configuration: { hz: 20 }, validations: [{ rule, message: "mend it" }] });
    assert.deepEqual(errors.map((error) => error.endsWith("; mend it")), holds ? [] : [true], errors.join());
  });
}

const ruled = (rule) => ({ validations: [{ rule }] });
const sized = (memory, cores = { min: 1, max: 2 }) => ({ sizingPolicies: [{ cores, memory }] });

const INVALID = [
  [ruled("name =="), /validations\[0\].rule: "name ==": /],
  [ruled("nmae == 'a'"), /nmae/],
  [ruled("name > 1"), /string > int/],
  [ruled("name"), /gives string/],
  [ruled("configuration.all(a, configuration.all(b, a == b))"), /loop inside a loop/],
  [ruled("[name].map(a, a + a).map(a, a + a).size() > 0"), /computed list/],
  [ruled("cel.bind(a, name + name, a + a) == ''"), /bind/],
  [ruled("duration(name) < duration('1h')"), /duration\(\), which isn't allowed/],
  [ruled("configuration.all(key, key.split('').size() > 0)"), /split\(\) or a loop inside/],
  [ruled("name.matches(name)"), /literal/],
  [ruled("name.matches('(a{30}){30}b{900}')"), /too large a pattern/],
  [ruled("name.matches('(?=a)')"), /rule: /],
  [ruled("name // c\n.matches('a')"), /comment inside a call/],
  [ruled(Array(100).fill("true").join(" && ")), /128|32/],
  [sized({}, { min: 4, max: 2 }), /min 4 is over max 2/],
  [sized({ min: "300Mi", max: "400Mi", step: "256Mi" }), /no size fits/],
  [sized({ step: 0 }), /step: 0 is too little/],
  [{ configuration: { include: "/etc/passwd" } }, /can't be set here/],
  [{ overridableConfiguration: ["ReplicaOf"] }, /\[0\]: "ReplicaOf" can't be set here/],
];

for (const [classSpec, expected] of INVALID) {
  Deno.test(`a class is refused for ${expected}`, () => {
    const errors = classErrors(classSpec);
    assert.match(errors.join("\n"), expected);
    assert.equal(errors.length, 1);
    assert.match(under(classSpec)[0], /class "default" is invalid/);
  });
}

Deno.test("patterns have a budget, and so give the same result on any machine", () => {
  const annotations = Object.fromEntries(
    Array.from({ length: 50 }, (_, index) => [`key${index}`, "a".repeat(1000)]),
  );
  const rule = "service.annotations.all(key, service.annotations[key].matches('(a?){100}'))";
  assert.match(
    under(ruled(rule), { ...spec, service: { type: "ClusterIP", annotations } })[0],
    /too much text to search/,
  );
});

Deno.test("the defaults are a valid class, and rules can see every field of a spec", () => {
  assert.deepEqual(classErrors(withDefaults()), []);
  // A variable that is a map has every key. One that lists its fields must list them all.
  const hidden = (schema, variables, path) =>
    Object.entries(schema.properties).flatMap(([field, inner]) => {
      if (!(field in variables)) return path + field;
      return typeof variables[field] === "object" ? hidden(inner, variables[field], `${path}${field}.`) : [];
    });
  assert.deepEqual(hidden(Spec.toJSONSchema({ unrepresentable: "any" }), VARIABLES, ""), []);
});

Deno.test("a rule can bound the servers of all shards", () => {
  const errors = (shards) => under(ruled("shards * replicas <= 6"), { ...spec, shards, replicas: 2 }).length;
  assert.deepEqual([errors(3), errors(4)], [0, 1]);
});

Deno.test("a rule reads a label named constructor like any other", () => {
  const podTemplate = { metadata: { labels: { constructor: "a" } } };
  assert.deepEqual(
    under(ruled("podTemplate.metadata.labels['constructor'] == 'a'"), { ...spec, podTemplate }),
    [],
  );
});

Deno.test("a misspelled field of the chart's default class is refused at any depth", () => {
  assert.throws(
    () => defaultClass(JSON.stringify(sized({ maxx: "1Gi" }))),
    /sizingPolicies\[0\].memory.maxx: is not a field/,
  );
});
