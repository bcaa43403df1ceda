# Written by `deno task generate` from the schemas in resources/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: valkeys.valet.db
  annotations:
    valet.db/operator: valet
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: valet.db
  scope: Namespaced
  names:
    kind: Valkey
    plural: valkeys
    singular: valkey
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Primary
          type: string
          jsonPath: .status.primary
        - name: Version
          type: string
          jsonPath: .status.version
        - name: Memory
          type: string
          jsonPath: .spec.instance.memory.size
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Replicas
          type: integer
          jsonPath: .spec.replicas
          priority: 1
        - name: Shards
          type: integer
          jsonPath: .spec.shards
          priority: 1
        - name: Class
          type: string
          jsonPath: .spec.valkeyClassName
          priority: 1
        - name: Autoscaled
          type: string
          jsonPath: .status.autoscaling.memory
          priority: 1
        - name: Memory%
          type: integer
          jsonPath: .status.usage.memory.percent
          priority: 1
        - name: Disk%
          type: integer
          jsonPath: .status.usage.volume.percent
          priority: 1
        - name: Update
          type: string
          jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Backup
          type: string
          jsonPath: .status.conditions[?(@.type=="BackedUp")].reason
          priority: 1
        - name: Backup message
          type: string
          jsonPath: .status.conditions[?(@.type=="BackedUp")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                valkeyClassName:
                  default: default
                  type: string
                  minLength: 1
                  maxLength: 253
                version:
                  description: This must be a version that the class offers. If you leave it out, the instance gets the class's
                    first version at creation, and keeps it.
                  type: string
                  maxLength: 63
                replicas:
                  description: The instance runs this many servers, including the primary. Use 3 for failover. With shards, each
                    shard runs this many, and 2 is enough.
                  type: integer
                  minimum: 1
                  maximum: 9
                shards:
                  description: This makes the instance a Valkey Cluster with this many shards. You can change the number later,
                    but can't add or remove the field.
                  type: integer
                  minimum: 3
                  maximum: 32
                failover:
                  description: Consistent promotes a replica only once the old primary can't accept writes. Available is for
                    caches, and promotes the best server that Valet can reach.
                  type: string
                  enum:
                    - Consistent
                    - Available
                instance:
                  type: object
                  properties:
                    cpu:
                      type: object
                      properties:
                        cores:
                          description: Each server's CPU limit is this many cores.
                          type: integer
                          minimum: 1
                          maximum: 1024
                        coreFraction:
                          description: The CPU request is this percentage of the limit.
                          type: integer
                          minimum: 1
                          maximum: 100
                    memory:
                      type: object
                      properties:
                        size:
                          x-kubernetes-int-or-string: true
                          maxLength: 20
                          x-kubernetes-validations:
                            - rule: type(self) == int || self.matches('^([0-9]+(?:[.][0-9]+)?)(k|Ki|[MGT]i?|)$')
                              message: must be a size such as 512Mi or 2Gi, or a number of bytes
                          description: This is each server's memory request and limit. maxmemory is 70% of it, unless configuration sets
                            less.
                      required:
                        - size
                    persistentVolumeClaim:
                      description: This gives each server a volume. Without one, a server loses its data when it restarts.
                      type: object
                      properties:
                        size:
                          x-kubernetes-int-or-string: true
                          maxLength: 20
                          x-kubernetes-validations:
                            - rule: type(self) == int || self.matches('^([0-9]+(?:[.][0-9]+)?)(k|Ki|[MGT]i?|)$')
                              message: must be a size such as 512Mi or 2Gi, or a number of bytes
                          description: Each server's volume has this size. You can raise it, but not lower it.
                        storageClassName:
                          description: If you leave this out, the cluster's default StorageClass applies. It can't change after
                            creation.
                          type: string
                          maxLength: 253
                        accessMode:
                          description: Use ReadWriteOnce if the driver lacks ReadWriteOncePod. It can't change after creation.
                          type: string
                          enum:
                            - ReadWriteOncePod
                            - ReadWriteOnce
                        whenDeleted:
                          description: When the instance is deleted, Retain keeps its volumes, and Delete deletes them with their data.
                          type: string
                          enum:
                            - Retain
                            - Delete
                      required:
                        - size
                      x-kubernetes-validations:
                        - rule: "has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName ==
                            oldSelf.storageClassName : !has(oldSelf.storageClassName)"
                          fieldPath: .storageClassName
                          message: is fixed after creation; put the old value back, or create a new instance
                        - rule: (has(self.accessMode) && self.accessMode == 'ReadWriteOnce') == (has(oldSelf.accessMode) &&
                            oldSelf.accessMode == 'ReadWriteOnce')
                          fieldPath: .accessMode
                          message: is fixed after creation; put the old value back, or create a new instance
                  required:
                    - memory
                  x-kubernetes-validations:
                    - rule: has(self.persistentVolumeClaim) == has(oldSelf.persistentVolumeClaim)
                      fieldPath: .persistentVolumeClaim
                      message: can't be added or removed after creation; create a new instance
                autoscaling:
                  description: Each size grows from the one in `instance`, within the class's limits, and never shrinks by
                    itself.
                  type: object
                  properties:
                    memory:
                      type: object
                      properties:
                        max:
                          x-kubernetes-int-or-string: true
                          maxLength: 20
                          x-kubernetes-validations:
                            - rule: type(self) == int || self.matches('^([0-9]+(?:[.][0-9]+)?)(k|Ki|[MGT]i?|)$')
                              message: must be a size such as 512Mi or 2Gi, or a number of bytes
                          description: Valet raises each server's memory as far as this.
                      required:
                        - max
                    volume:
                      type: object
                      properties:
                        max:
                          x-kubernetes-int-or-string: true
                          maxLength: 20
                          x-kubernetes-validations:
                            - rule: type(self) == int || self.matches('^([0-9]+(?:[.][0-9]+)?)(k|Ki|[MGT]i?|)$')
                              message: must be a size such as 512Mi or 2Gi, or a number of bytes
                          description: Valet grows each server's volume as far as this.
                      required:
                        - max
                persistence:
                  description: The default is AOF for an instance with a volume, and None for any other.
                  type: string
                  enum:
                    - None
                    - RDB
                    - AOF
                    - AOF+RDB
                configuration:
                  description: The keys are Valkey's own directive names. Each value is a string, a number or a boolean.
                  type: object
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                  maxProperties: 128
                defaultUser:
                  description: Open lets clients connect with no password, and Closed doesn't. If you leave it out, the instance
                    gets the class's value at creation, and keeps it.
                  type: string
                  enum:
                    - Open
                    - Closed
                users:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        description: A user named `default` serves clients that send no user name, and closes anonymous access.
                      role:
                        type: string
                        enum:
                          - ReadOnly
                          - ReadWrite
                          - Monitoring
                        description: The role decides which commands the user may run. No role may administer the server.
                      storeCredsToSecret:
                        description: Valet writes all that a client needs to this Secret. It generates the password once, unless
                          secretRef gives one.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      secretRef:
                        description: Valet reads the password from this key of a Secret.
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                        required:
                          - name
                          - key
                      hashedPassword:
                        description: This is the password's SHA-256 hash, in hexadecimal.
                        type: string
                        maxLength: 256
                      keys:
                        description: The user may access only keys that match these glob patterns, or all keys by default. A limit
                          also denies FLUSHALL, FLUSHDB, SWAPDB, KEYS, SCAN and RANDOMKEY.
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                      channels:
                        description: The user may access only channels that match these glob patterns, or all channels by default.
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                      commands:
                        description: These ACL rules apply after the role's, such as `+client|list` or `-@dangerous`. They can't grant
                          a command that no user may run.
                        maxItems: 64
                        type: array
                        items:
                          type: string
                          maxLength: 64
                    required:
                      - name
                      - role
                passwordOverlap:
                  description: A replaced password still works for this long, such as 10m or 1h30m. The default is 0s.
                  type: string
                  maxLength: 20
                tls:
                  description: Set this to serve TLS in place of plain text.
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - Managed
                        - CertManager
                        - CustomCertificate
                      description: With Managed, Valet issues and renews a CA and a certificate itself.
                    clientCertificates:
                      description: This says whether clients must present a certificate from the instance's CA, as well as log in.
                        The default is None.
                      type: string
                      enum:
                        - None
                        - Optional
                        - Required
                    managed:
                      type: object
                      properties:
                        dnsNames:
                          description: The certificate lists these names as well as the Service's own.
                          maxItems: 64
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^(\*\.)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    certManager:
                      type: object
                      properties:
                        issuerName:
                          description: This names an Issuer in the instance's namespace.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        clusterIssuerName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        issuerGroup:
                          description: For an external issuer, give its API group, such as awspca.cert-manager.io.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        issuerKind:
                          description: For an external issuer, give its kind, such as AWSPCAClusterIssuer.
                          type: string
                          maxLength: 63
                          pattern: ^[A-Z][A-Za-z0-9]*$
                        commonName:
                          description: Some issuers, such as Vault and Venafi, need a common name.
                          type: string
                          minLength: 1
                          maxLength: 64
                        dnsNames:
                          description: The certificate lists these names as well as the Service's own.
                          maxItems: 64
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^(\*\.)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      x-kubernetes-validations:
                        - rule: has(self.issuerName) != has(self.clusterIssuerName)
                          message: needs one of issuerName and clusterIssuerName, and not both
                        - rule: has(self.issuerGroup) == has(self.issuerKind)
                          message: needs both issuerGroup and issuerKind for an external issuer, or neither
                    customCertificate:
                      type: object
                      properties:
                        serverTLSSecret:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: This Secret holds tls.crt and tls.key.
                        serverCASecret:
                          description: This Secret holds ca.crt. The default is serverTLSSecret.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      required:
                        - serverTLSSecret
                  required:
                    - mode
                  x-kubernetes-validations:
                    - rule: has(self.certManager) == (self.mode == 'CertManager')
                      fieldPath: .certManager
                      message: goes with mode CertManager; set both, or neither
                    - rule: has(self.customCertificate) == (self.mode == 'CustomCertificate')
                      fieldPath: .customCertificate
                      message: goes with mode CustomCertificate; set both, or neither
                    - rule: "!has(self.managed) || self.mode == 'Managed'"
                      fieldPath: .managed
                      message: goes with mode Managed; set that mode, or remove this
                service:
                  type: object
                  properties:
                    type:
                      description: The type must be ClusterIP while anonymous access is open.
                      type: string
                      enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      maxProperties: 128
                    loadBalancerSourceRanges:
                      maxItems: 256
                      type: array
                      items:
                        type: string
                    loadBalancerClass:
                      description: This picks the controller that provides the load balancer, such as service.k8s.aws/nlb. It can't
                        change while the type is LoadBalancer.
                      type: string
                      minLength: 1
                      maxLength: 317
                    externalTrafficPolicy:
                      description: Local keeps clients' own addresses, but sends them only to the node that has the server.
                      type: string
                      enum:
                        - Cluster
                        - Local
                  x-kubernetes-validations:
                    - rule: self.?type.orValue('') == 'LoadBalancer' || size(self.?loadBalancerSourceRanges.orValue([])) == 0
                      fieldPath: .loadBalancerSourceRanges
                      message: applies only to type LoadBalancer; set that type, or remove the ranges
                    - rule: self.?type.orValue('') == 'LoadBalancer' || !has(self.loadBalancerClass)
                      fieldPath: .loadBalancerClass
                      message: applies only to type LoadBalancer; set that type, or remove the class
                    - rule: self.?type.orValue('ClusterIP') != 'ClusterIP' || !has(self.externalTrafficPolicy)
                      fieldPath: .externalTrafficPolicy
                      message: applies only to types NodePort and LoadBalancer; set one of those, or remove the policy
                podTemplate:
                  description: The pods get these labels and annotations, unless the class sets the same key. A change reaches a
                    running server at its next restart.
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 63
                          maxProperties: 64
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 4096
                          maxProperties: 32
                networkPolicy:
                  description: Valet creates a NetworkPolicy only if you set this.
                  type: object
                  properties:
                    allowedClients:
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          podSelector:
                            description: This selects pods in the instance's namespace, unless namespaceSelector is set too.
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                                maxProperties: 16
                              matchExpressions:
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      maxItems: 64
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                                  required:
                                    - key
                                    - operator
                          namespaceSelector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                                maxProperties: 16
                              matchExpressions:
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      maxItems: 64
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                                  required:
                                    - key
                                    - operator
                          ipBlock:
                            type: object
                            properties:
                              cidr:
                                type: string
                                maxLength: 49
                              except:
                                maxItems: 16
                                type: array
                                items:
                                  type: string
                                  maxLength: 49
                            required:
                              - cidr
                        x-kubernetes-validations:
                          - rule: has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))
                            message: needs either an ipBlock, or a podSelector, a namespaceSelector or both
                      description: These peers may connect, written as in a NetworkPolicy's `from`. An empty list admits no client.
                  required:
                    - allowedClients
                updates:
                  description: If the class restarts its instances for a new image or pod template, it uses this window in place
                    of its own.
                  type: object
                  properties:
                    window:
                      type: object
                      properties:
                        schedule:
                          type: string
                          maxLength: 128
                          description: The window opens on this cron schedule, such as "0 2 * * 6".
                        duration:
                          type: string
                          maxLength: 20
                          description: The window stays open for this long, such as 4h.
                        timeZone:
                          description: The schedule uses this time zone, such as Europe/Berlin. The default is UTC.
                          type: string
                          maxLength: 64
                      required:
                        - schedule
                        - duration
                restartStrategy:
                  description: With Surge, a lone server restarts, or leaves a draining node, behind a temporary replica. The
                    default is Recreate.
                  type: string
                  enum:
                    - Recreate
                    - Surge
                stopped:
                  description: If true, the instance has no pods. Its claims, Services and Secrets stay.
                  type: boolean
                discardDataWhenStopped:
                  description: If true, the instance stops even if that loses its data, as it does with no persistence.
                  type: boolean
                deletionProtection:
                  description: If true, the webhook refuses to delete the instance.
                  type: boolean
                backup:
                  type: object
                  properties:
                    schedule:
                      description: Valet takes backups on this cron schedule, such as "0 3 * * *". Without one, it takes them only
                        on demand.
                      type: string
                      maxLength: 128
                    timeZone:
                      description: The schedule uses this time zone, such as Europe/Berlin. The default is UTC.
                      type: string
                      maxLength: 64
                    keep:
                      description: Valet keeps this many scheduled backups.
                      type: integer
                      minimum: 1
                      maximum: 1000
                    continuous:
                      description: If true, Valet also archives every write, so that you can restore any moment.
                      type: boolean
                    keepFor:
                      description: Valet keeps the archive, and scheduled backups beyond `keep`, for this long, such as 14d. The
                        archive's default is 7d.
                      type: string
                      maxLength: 32
                    beforeDelete:
                      description: If true, deleting the instance waits until Valet has taken a last backup.
                      type: boolean
                    serviceAccountName:
                      description: The backup Job runs as this ServiceAccount. Set it if the store trusts workload identity.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    s3:
                      type: object
                      properties:
                        bucket:
                          type: string
                          minLength: 1
                          maxLength: 255
                        prefix:
                          type: string
                          maxLength: 512
                        region:
                          description: The default is us-east-1.
                          type: string
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$
                        endpoint:
                          description: This is the URL of the store's S3 API, such as https://s3.example.com. Leave it out for AWS.
                          type: string
                          maxLength: 512
                        forcePathStyle:
                          description: If true, requests name the bucket in the path, and not in the host name. The default is true when
                            endpoint is set.
                          type: boolean
                        caRef:
                          description: This key holds the CA of the endpoint's certificate, in PEM. By default, Valet trusts the public
                            CAs.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                          required:
                            - name
                            - key
                        credentialsSecret:
                          description: This Secret holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and may hold AWS_SESSION_TOKEN.
                            Leave it out to use workload identity.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      required:
                        - bucket
                      description: Valet stores each backup in this bucket, under PREFIX/NAMESPACE/NAME/TIME/.
                  required:
                    - s3
                bootstrap:
                  description: This fills a new instance with its first data. Valet never applies it over existing data.
                  type: object
                  properties:
                    backup:
                      description: Valet restores this ValkeyBackup, which must be in the same namespace.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      required:
                        - name
                    s3:
                      description: Valet restores from this bucket. If you set no endpoint, credentialsSecret or serviceAccountName,
                        it connects as spec.backup says.
                      type: object
                      properties:
                        bucket:
                          type: string
                          minLength: 1
                          maxLength: 255
                        prefix:
                          description: Valet restores the backup in this folder. If the folder holds several backups, it restores the
                            newest.
                          type: string
                          maxLength: 512
                        region:
                          description: The default is us-east-1.
                          type: string
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$
                        endpoint:
                          description: This is the URL of the store's S3 API, such as https://s3.example.com. Leave it out for AWS.
                          type: string
                          maxLength: 512
                        forcePathStyle:
                          description: If true, requests name the bucket in the path, and not in the host name. The default is true when
                            endpoint is set.
                          type: boolean
                        caRef:
                          description: This key holds the CA of the endpoint's certificate, in PEM. By default, Valet trusts the public
                            CAs.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                          required:
                            - name
                            - key
                        credentialsSecret:
                          description: This Secret holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and may hold AWS_SESSION_TOKEN.
                            Leave it out to use workload identity.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        key:
                          description: Valet restores the RDB file with this key.
                          type: string
                          minLength: 1
                          maxLength: 1024
                        time:
                          description: Valet restores the data as it was at this time, such as 2026-03-01T14:02:59Z, from the archive.
                          type: string
                          maxLength: 64
                        before:
                          description: Valet restores the data as it was just before the write at this position, which `kubectl valet
                            history` prints.
                          type: string
                          maxLength: 64
                        serviceAccountName:
                          description: The pod that restores the data runs as this ServiceAccount. Set it if the store trusts workload
                            identity.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        ifMissing:
                          description: If the bucket has no such file or backup, Fail reports an error, and Empty starts the instance
                            with no data.
                          type: string
                          enum:
                            - Fail
                            - Empty
                        follow:
                          description: While this is true, the instance is a read-only standby that keeps up with the archive. Turning
                            it off promotes it.
                          type: boolean
                      required:
                        - bucket
                      x-kubernetes-validations:
                        - rule: has(self.key) != has(self.prefix)
                          message: needs one of key and prefix, and not both
                    server:
                      description: Valet imports the data of this running Redis or Valkey server.
                      type: object
                      properties:
                        host:
                          type: string
                          minLength: 1
                          maxLength: 253
                        port:
                          type: integer
                          minimum: 1
                          maximum: 65535
                        username:
                          type: string
                          minLength: 1
                          maxLength: 256
                        passwordRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                          required:
                            - name
                            - key
                        tls:
                          description: Set this to connect to the source with TLS.
                          type: object
                          properties:
                            caRef:
                              description: This key holds the CA of the source's certificate, in PEM. By default, Valet trusts the public
                                CAs.
                              type: object
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                key:
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                              required:
                                - name
                                - key
                        follow:
                          description: While this is true, the instance keeps replicating from the source and accepts no writes.
                          type: boolean
                      required:
                        - host
                  x-kubernetes-validations:
                    - rule: "[has(self.backup), has(self.s3), has(self.server)].filter(given, given).size() == 1"
                      message: needs exactly one of backup, s3 and server
                    - rule: has(self.server) == has(oldSelf.server)
                      message: can't change between a server and a file; delete the instance, and create it again
              required:
                - instance
              x-kubernetes-validations:
                - rule: self.?persistence.orValue('None') == 'None' || has(self.instance.persistentVolumeClaim)
                  fieldPath: .persistence
                  message: needs a volume; add instance.persistentVolumeClaim, or use None
                - rule: "!self.?autoscaling.?volume.hasValue() || has(self.instance.persistentVolumeClaim)"
                  fieldPath: .autoscaling.volume
                  message: needs a volume; add instance.persistentVolumeClaim, or remove this
                - rule: has(self.shards) == has(oldSelf.shards)
                  fieldPath: .shards
                  message: can't be added or removed after creation; create a new instance
            status:
              default:
                observedGeneration: -1
              type: object
              properties:
                primary:
                  description: This pod accepts writes. The field is absent with shards.
                  type: string
                version:
                  description: The primary reports this version of Valkey.
                  type: string
                servers:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: This is the name of the server's pod.
                      shard:
                        type: integer
                      uid:
                        type: string
                      node:
                        description: The pod runs on this node. While the pod isn't scheduled, this is where its volume was last used.
                        type: string
                      role:
                        type: string
                        enum:
                          - primary
                          - replica
                          - parked
                      runId:
                        description: The run id changes whenever the server restarts.
                        type: string
                      unavailable:
                        description: This says why clients can't write to a primary, or why a replica isn't in sync.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      storage:
                        description: This says why the server can't write to its volume.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      warnings:
                        description: These say why the server refuses some of its clients, or soon will.
                        type: array
                        items:
                          type: object
                          properties:
                            reason:
                              type: string
                            message:
                              type: string
                          required:
                            - reason
                            - message
                      anonymous:
                        description: If true, the server accepts clients with no password.
                        type: boolean
                      unsynced:
                        description: This says why the server's users differ from the plan's.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      expiring:
                        description: This is set when the server's certificate is near or past expiry.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      outdated:
                        description: This says why the server doesn't match the plan.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                          action:
                            description: This is the next step toward a restart. It is absent when Valet isn't going to restart the
                              server.
                            type: string
                            enum:
                              - restart
                              - save
                              - switchover
                              - wait
                        required:
                          - reason
                          - message
                      pendingTemplate:
                        description: If true, the pod template has changed since the pod was made. The change applies at its next
                          restart.
                        type: boolean
                    required:
                      - name
                replicas:
                  description: This counts the pods. With shards, it counts the first shard's.
                  type: integer
                selector:
                  description: This label selector matches the pods that replicas counts.
                  type: string
                shards:
                  type: array
                  items:
                    type: object
                    properties:
                      primary:
                        description: This pod is the shard's primary, or was its last one.
                        type: string
                      slots:
                        type: integer
                      ranges:
                        type: string
                        description: The shard owns these slots, written like `0-99 105`.
                    required:
                      - slots
                      - ranges
                resharding:
                  description: This is set until the slots are spread over as many shards as spec.shards asks for.
                  type: object
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                    slotsLeft:
                      type: integer
                  required:
                    - reason
                    - message
                    - slotsLeft
                replication:
                  description: This is absent for a lone server.
                  type: object
                  properties:
                    epoch:
                      description: The epoch rises with each promotion.
                      type: integer
                    failovers:
                      description: This counts the promotions that replaced a lost primary.
                      type: integer
                    fenced:
                      description: If true, the primary needs a replica to accept writes.
                      type: boolean
                    outage:
                      description: This says why there is no primary.
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                    problem:
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                repairs:
                  description: This lists the servers that Valet has lately rebuilt or restarted for a fault, until the repair
                    has worked.
                  type: array
                  items:
                    type: object
                    properties:
                      server:
                        type: string
                      attempts:
                        type: integer
                        description: The wait before the server's next repair doubles with each of these.
                      at:
                        type: string
                        description: The last attempt began at this time.
                    required:
                      - server
                      - attempts
                      - at
                usage:
                  type: object
                  properties:
                    memory:
                      description: The fullest primary uses this much of its maxmemory.
                      type: object
                      properties:
                        usedBytes:
                          type: integer
                        limitBytes:
                          type: integer
                        percent:
                          type: integer
                          description: The figures are rewritten only once this has moved by five points.
                      required:
                        - usedBytes
                        - limitBytes
                        - percent
                    volume:
                      description: The fullest volume's file system is this full.
                      type: object
                      properties:
                        usedBytes:
                          type: integer
                        limitBytes:
                          type: integer
                        percent:
                          type: integer
                          description: The figures are rewritten only once this has moved by five points.
                      required:
                        - usedBytes
                        - limitBytes
                        - percent
                warnings:
                  description: These say why clients can't connect or log in, though the servers are healthy.
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                    required:
                      - reason
                      - message
                update:
                  description: This is set while a new image or pod template has yet to reach every server.
                  type: object
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                    state:
                      type: string
                      enum:
                        - Manual
                        - Waiting
                        - Updating
                        - Failed
                        - Skipped
                      description: Manual and Skipped wait for a person, Waiting for a window or a turn, and Failed halts the
                        class's other updates.
                    problemsSince:
                      description: During the instance's turn, this says since when each of these servers has had a problem.
                      type: object
                      additionalProperties:
                        type: string
                  required:
                    - reason
                    - message
                    - state
                surge:
                  description: This is set while a lone server restarts behind a temporary replica.
                  type: object
                  properties:
                    state:
                      type: string
                      enum:
                        - Surging
                        - Ending
                        - NoRoom
                      description: Surging has a temporary replica, and Ending removes it. With NoRoom, the server restarts as under
                        Recreate.
                    since:
                      type: string
                    message:
                      type: string
                    request:
                      description: This was the annotation valet.db/restarted-at when the state began.
                      type: string
                    drainingSince:
                      description: The surge has held up a node's drain since this time.
                      type: string
                    noRoomSince:
                      description: The replica has waited for a node or for quota since this time.
                      type: string
                    keepsClaim:
                      description: If true, the replica's claim existed before, and stays afterwards.
                      type: boolean
                  required:
                    - state
                    - since
                    - message
                violations:
                  description: The instance keeps running, though it doesn't meet these requirements of its class.
                  type: array
                  items:
                    type: string
                stop:
                  description: While spec.stopped is true, this says how far the stop has come.
                  type: object
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                  required:
                    - reason
                    - message
                classDefaults:
                  description: Valet keeps a copy of the annotation valet.db/class-defaults here.
                  type: string
                users:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      problem:
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      warning:
                        description: The user works, but this says why a client's login may fail.
                        type: object
                        properties:
                          reason:
                            type: string
                          message:
                            type: string
                        required:
                          - reason
                          - message
                      overlapEnds:
                        description: The user's oldest replaced password stops working at this time.
                        type: string
                    required:
                      - name
                tls:
                  type: object
                  properties:
                    notAfter:
                      type: string
                      description: The certificate being served expires at this time.
                    daysLeft:
                      type: integer
                      description: The certificate expires in this many whole days.
                    warning:
                      description: This says why some clients can't verify the certificate.
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                  required:
                    - notAfter
                    - daysLeft
                requestedCertificate:
                  description: This names the Certificate that Valet has asked cert-manager for.
                  type: string
                volume:
                  type: object
                  properties:
                    capacity:
                      type: string
                    problem:
                      description: This says why a volume is smaller than the spec asks.
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                backup:
                  type: object
                  properties:
                    last:
                      description: This names the newest ValkeyBackup that is complete.
                      type: string
                    lastAt:
                      description: The newest complete backup began at this time.
                      type: string
                    problem:
                      description: This says what is wrong with the store or the latest backup.
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                    trial:
                      description: This is the result of the Job that tests access to the store.
                      type: object
                      properties:
                        fingerprint:
                          description: This is a digest of the store's settings and of its Secrets' versions.
                          type: string
                        endedAt:
                          description: The last trial of those settings ended at this time.
                          type: string
                        failures:
                          description: This many trials in a row have failed.
                          type: integer
                        problem:
                          type: object
                          properties:
                            reason:
                              type: string
                            message:
                              type: string
                          required:
                            - reason
                            - message
                    schedule:
                      description: Valet computed nextAt from this schedule and time zone.
                      type: string
                    nextAt:
                      type: string
                archive:
                  description: This is absent unless spec.backup.continuous is on.
                  type: object
                  properties:
                    from:
                      description: This is the earliest time that can be restored.
                      type: string
                    to:
                      description: This is the latest time that can be restored.
                      type: string
                    lagSeconds:
                      description: Writes that are newer than this may not be in the store yet.
                      type: integer
                    holes:
                      description: No time between a hole's two ends can be restored. This lists the latest ten.
                      type: array
                      items:
                        type: object
                        properties:
                          from:
                            type: string
                          to:
                            type: string
                        required:
                          - from
                          - to
                    problem:
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                bootstrappedFrom:
                  description: This names the backup or the moment that filled the instance.
                  type: string
                bootstrap:
                  description: This is the state of spec.bootstrap. It is Skipped if the instance wasn't new, or had data.
                  type: string
                  enum:
                    - Pending
                    - Done
                    - Skipped
                autoscaling:
                  type: object
                  properties:
                    memory:
                      description: Autoscaling chose this memory size, in place of the spec's.
                      type: string
                    volume:
                      description: Autoscaling chose this volume size, in place of the spec's.
                      type: string
                    problem:
                      description: This says why a size that should grow can't.
                      type: object
                      properties:
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                        - reason
                        - message
                resize:
                  description: This is set while a new size waits, or is being applied in place.
                  type: object
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                    to:
                      type: string
                      description: This is the size that the spec asks for, or that autoscaling chose.
                    automatic:
                      description: If true, autoscaling asked for it, and no server restarts for it.
                      type: boolean
                  required:
                    - reason
                    - message
                    - to
                classChange:
                  description: This is set while a change of the class waits for its turn, or is being applied.
                  type: string
                  enum:
                    - Waiting
                    - Applying
                unavailableBeforeClassChange:
                  description: This records why each server was already unavailable when Valet began to apply a change of the
                    class.
                  type: object
                  additionalProperties:
                    type: string
                observedGeneration:
                  description: The generation that the handlers last saw.
                  type: integer
                phases:
                  description: The outcome of each handler.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      state:
                        type: string
                        enum:
                          - Succeeded
                          - Running
                          - Retrying
                          - Failed
                          - Blocked
                          - Idle
                        description: Running is between two steps. Failed waits for a change, Blocked for another phase, and Idle has
                          had no cause to run.
                      generation:
                        type: integer
                        description: The generation that the phase saw. A routine run for drift or a timer leaves it.
                      fields:
                        description: A fingerprint of the fields that the phase follows.
                        type: string
                      handled:
                        description: The values that a phase with `diff` last handled, as JSON.
                        type: string
                      steps:
                        description: The results of the unfinished run's completed steps, as JSON.
                        type: string
                      cause:
                        description: What the unfinished run was for.
                        type: string
                        enum:
                          - create
                          - update
                          - delete
                          - resume
                          - drift
                          - timer
                          - daemon
                          - event
                      attempts:
                        description: How many runs in a row have failed. Only a phase with a limit counts them here.
                        type: integer
                      advisory:
                        description: True if this failure changes no condition.
                        type: boolean
                      reason:
                        type: string
                      message:
                        type: string
                    required:
                      - state
                      - generation
                conditions:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                      lastTransitionTime:
                        format: date-time
                        type: string
                    required:
                      - type
                      - status
                      - reason
                      - message
          required:
            - spec
          description: A Valkey is one instance, which clients reach through the Service of the same name.
          x-kubernetes-validations:
            - rule: self.metadata.name.size() <= 50
              message: metadata.name must have at most 50 characters, so that its pods' names and labels fit
            - rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$')
              message: metadata.name also names a Service, so it must start with a letter and hold only a-z, 0-9 and '-'
            - rule: "!self.metadata.name.endsWith('-pods') && !self.metadata.name.endsWith('-replicas')"
              message: metadata.name can't end in -pods or -replicas, which name another instance's Services
