apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cassandra}
spec:
  serviceName: cassandra
  replicas: 3
  selector:
    matchLabels: {app: cassandra}
  template:
    metadata:
      labels: {app: cassandra}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cassandra}}}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassandra
          image: cassandra:5.0
          env:
            - {name: CASSANDRA_CLUSTER_NAME, value: viewtally}
            - {name: CASSANDRA_SEEDS, value: "cassandra-0.cassandra,cassandra-1.cassandra"}
            - {name: MAX_HEAP_SIZE, value: 4G}
            # The default, periodic, acknowledges writes that a crash then loses.
            - name: JVM_EXTRA_OPTS
              value: >-
                -Dcassandra.config.allow_system_properties=true
                -Dcassandra.settings.commitlog_sync=group
                -Dcassandra.settings.commitlog_sync_group_window=2ms
                -Dcassandra.settings.commitlog_sync_period=0ms
                -Dcassandra.settings.concurrent_writes=128
          ports:
            - {name: cql, containerPort: 9042}
            - {name: internode, containerPort: 7000}
          # No liveness probe: a node may stream or replay for hours, and a restart would begin that again.
          readinessProbe:
            tcpSocket: {port: cql}
          lifecycle:
            preStop:
              exec: {command: [nodetool, drain]}
          resources:
            requests: {cpu: "2", memory: 10Gi}
            limits: {memory: 10Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/cassandra}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: v1
kind: Service
metadata: {name: cassandra}
spec:
  clusterIP: None
  # The first node must find itself among the seeds before it is ready.
  publishNotReadyAddresses: true
  selector: {app: cassandra}
  ports:
    - {name: cql, port: 9042}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cassandra}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: cassandra}
