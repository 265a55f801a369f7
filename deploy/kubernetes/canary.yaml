apiVersion: apps/v1
kind: Deployment
metadata: {name: canary}
spec:
  replicas: 1
  selector:
    matchLabels: {app: canary}
  template:
    metadata:
      labels: {app: canary}
    spec:
      containers:
        - name: viewtally
          # Give it the players' own URL, and it tests your proxy too.
          args: [canary, "--url=http://viewtally", "--metrics-listen=:9090"]
          envFrom:
            - secretRef: {name: viewtally}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 128Mi}
