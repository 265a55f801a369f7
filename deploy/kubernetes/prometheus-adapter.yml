# A rule for your prometheus-adapter, which gives the workers' autoscaler its lag. kustomize does not read this file.
externalRules:
  - seriesQuery: viewtally_lag_seconds{job="viewtally"}
    resources: {namespaced: false}
    name: {as: viewtally_sustained_lag_seconds}
    # The least lag of the last two minutes, so that the spike of a takeover does not cause another.
    metricsQuery: min_over_time(max(viewtally_lag_seconds{job="viewtally", reader="aggregate"})[2m:15s])
