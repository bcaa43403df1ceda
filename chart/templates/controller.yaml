{{- define "valet.controller.container" }}
args:
  - --permission-set=controller
  {{- /* By default V8 lets garbage pile up to several times the live data. Tighter bounds than these cost much CPU. */}}
  - --v8-flags=--max-semi-space-size=4,--heap-growing-percent=20
  - /app/main.js
  - run
  - --image={{ include "valet.image" . }}
  - --lease-namespace={{ .Release.Namespace }}
  - --cluster-domain={{ .Values.clusterDomain }}
  - --no-install-crds
  - --port=8080
  - --pod-ip=$(VALET_POD_IP)
  - --assigned-ids={{ dig "assignedIds" "auto" .Values.AsMap }}
  {{- range .Values.namespaces }}
  - --namespace={{ . }}
  {{- end }}
  - {{ include "valet.jsonFlag" (list "add-ons" .Values.addOns) }}
  {{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
  {{- $pods := dict "matchLabels" (include "valet.selector" (list . "controller") | fromYaml) }}
  {{- $controllers := list (dict "namespaceSelector" $namespace "podSelector" $pods) }}
  - {{ include "valet.jsonFlag" (list "network-peers" (dict "controllers" $controllers "scrapers" .Values.monitoring.scrapers)) }}
  {{- with .Values.defaultClass }}
  - {{ include "valet.jsonFlag" (list "default-class" .) }}
  {{- end }}
ports:
  - { name: http, containerPort: 8080 }
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: { path: /healthz, port: http }
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 2
  timeoutSeconds: 2
{{- end }}

{{/* The handlers' own rights are in generated.yaml. These are for the default class, which start-up creates. */}}
{{- define "valet.controller.classes" }}
- { apiGroups: [valet.db], resources: [valkeyclasses], verbs: [create] }
{{- if .Values.defaultClass }}
- { apiGroups: [valet.db], resources: [valkeyclasses], resourceNames: [default], verbs: [update] }
{{- end }}
{{- end }}

{{- define "valet.controller.lease" }}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [valet], verbs: [get, update] }
{{- end }}

{{- $own := dict "root" . "component" "controller" }}
{{- include "valet.deployment" (merge (dict "container" "valet.controller.container") $own) }}
{{- include "valet.grantWhereServed" (merge (dict "name" "controller-instances") $own) }}
{{- include "valet.grant" (merge (dict "name" "controller-classes" "rules" "valet.controller.classes") $own) }}
{{- include "valet.grant" (merge (dict "name" "controller-lease" "rules" "valet.controller.lease" "namespace" .Release.Namespace) $own) }}
