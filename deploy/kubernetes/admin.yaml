# Lists every viewtally pod for Prometheus, ready or not.
apiVersion: v1
kind: Service
metadata: {name: admin}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: viewtally}
  ports:
    - {name: admin, port: 9090}
