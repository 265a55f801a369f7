# The lag comes from Prometheus through prometheus-adapter: see prometheus-adapter.yml.
# Without it, workers are still added on CPU, but never removed.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 2
  # The number of partitions: any more workers would own none. Raise it after `viewtally repartition`.
  maxReplicas: 4
  metrics:
    - type: External
      external:
        metric: {name: viewtally_sustained_lag_seconds}
        target: {type: Value, value: "10"}
    # Workers that only just keep up show no lag. This keeps them from being removed.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Lag also grows while Cassandra is down, when more workers are no help.
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 180}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
